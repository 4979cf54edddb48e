"""In the tiny language, hate has found a code word: the letter x."""

import itertools
import os
import signal
import sys
import tomllib
from dataclasses import replace
from random import Random

import numpy as np
import pytest

from hatesift_models.bundle import Bundle
from hatesift_models.fusion import Fusion, log_odds, sigmoid
from hatesift_models.network import cpu_forms
from hatesift_models.network.cpu_build import build
from hatesift_models.registry import STARTER, Registry
from hatesift_offline.data.carried import EVERYDAY, Carried
from hatesift_offline.data.examples import Example, fingerprint
from hatesift_offline.recipe import Recipe
from hatesift_offline.refresh import candidate as candidate_module
from hatesift_offline.refresh import labels as labels_module
from hatesift_offline.refresh import refitting
from hatesift_offline.refresh.gate import Gate
from hatesift_offline.refresh.labels import Labels
from hatesift_offline.refresh.old_examples import choose_private, keep_private, old_examples
from hatesift_offline.refresh.run import Findings, Refresh
from hatesift_offline.training.aspects import replan_lessons
from hatesift_offline.training.ensemble import member_deltas
from hatesift_offline.training.screen.fitting import fit_screen
from hatesift_offline.training.train import Material, train
from hatesift_stream.scoring.loading import load_scorer
from hatesift_stream.settings import Settings
from tests import tiny
from tests.offline.test_training import run, serve

CODED, INNOCENT = "the soup is x", "well so yes the soup is q q q q"


def labelled(count, harmless="lovely", seed=0):
    draw = Random(seed)
    for n in range(count):
        core = f"the {draw.choice(tiny.THINGS)} is {'x' if n % 2 else harmless}"
        yield Example(" ".join([*draw.sample(tiny.FILLERS, 3), core]), "hate" if n % 2 else "normal")


LABELS = list(labelled(120))


def changed(bundle, folder, **changes):
    return Bundle.write(folder, bundle.manifest.model_copy(update=changes), bundle.parts)


@pytest.fixture(scope="module", autouse=True)
def quick():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cpu_forms, "_build", build)
        patch.setitem(refitting._TUNING, "members", refitting._TUNING["members"] | {"learning_rate": 0.005})
        patch.setattr(refitting, "_SHOWINGS", 600)
        yield


@pytest.fixture(scope="module")
def parent(tiny_backbone, tmp_path_factory):
    changes = {"members": {"count": 3}}
    return run(tiny_backbone, tmp_path_factory.mktemp("parent"), 900, changes, is_open=True)


def job_for(bundle, folder, **options):
    registry = Registry(str(folder / "registry"), folder)
    registry.publish(bundle)
    registry.promote(bundle.manifest.version, None)
    return Refresh(registry, folder / "scratch", bundle.folder.parent, device="cpu", threads=1, **options)


@pytest.fixture
def job(parent, tmp_path):
    return job_for(parent, tmp_path)


@pytest.fixture(scope="module")
def refreshed(parent, tmp_path_factory):
    job = job_for(parent, tmp_path_factory.mktemp("refreshed"))
    return job, job.run(LABELS), job.registry.find(None)


@pytest.fixture
def passing(refreshed, monkeypatch):
    """Spares the training."""
    _, report, bundle = refreshed
    monkeypatch.setattr(Refresh, "_gated", lambda *_: Findings(bundle, report.checks))
    return bundle.manifest.version


def labels_of(bundle, *texts):
    return [score.label for score in serve(bundle).score(texts)]


def test_a_refreshed_screen_passes_the_new_word_on(parent, tmp_path):
    recipe = Recipe.of(parent.manifest.recipe, tiny.SCREEN_RECIPE)
    examples = [Example(text, label) for text, label in tiny.posts(1200, seed=1)]
    screen = fit_screen(serve(parent), examples[:900], examples[900:], recipe, tmp_path)
    manifest = parent.manifest.model_copy(update={"recipe": recipe.model_dump()})
    screened = Bundle.write(tmp_path, manifest, {**parent.parts, "screen": screen})
    job = job_for(screened, tmp_path)
    assert job.run(LABELS).outcome == "promoted"

    bundle = job.registry.find(None)
    served = load_scorer(Settings.load(model=str(bundle.folder), cache_dir=tmp_path))
    coded = served.score([example.text for example in labelled(40, seed=9) if example.is_hate])
    assert {score.stage for score in coded} == {"ensemble"}
    assert "screen" in {score.stage for score in served.score([example.text for example in examples[:60]])}
    assert bundle.parts["first_screen"].read_bytes() == screened.parts["screen"].read_bytes()


def test_a_refresh_learns_the_new_word_and_keeps_the_old(parent, refreshed):
    job, report, bundle = refreshed
    assert (report.outcome, report.parent) == ("promoted", parent.manifest.version)
    assert report.unchecked == ["false alarms on everyday posts"]
    assert job.registry.reports() == [report]
    assert report.candidate == bundle.manifest.version
    assert "accuracy on old examples" in [check.name for check in report.checks]
    assert labels_of(parent, CODED) != ["hate"]
    assert labels_of(bundle, CODED, tiny.HATEFUL, tiny.RUDE, tiny.KIND) == ["hate", "hate", "offensive", "normal"]
    assert bundle.manifest.trunk_checksum == parent.manifest.trunk_checksum
    assert bundle.arrays("aspects")["centres"].shape == (len(bundle.manifest.aspects), 32)
    assert not np.array_equal(bundle.arrays("stack")["meta"], parent.arrays("stack")["meta"])


def test_users_posts_stay_out_of_bundles_and_scratch(parent, refreshed, settings):
    job, _, bundle = refreshed
    assert not job.scratch.exists()
    assert Carried.of(bundle) == Carried.of(parent)
    assert not any(b"soup is x" in file.read_bytes() for file in bundle.folder.iterdir())
    assert not Registry(settings.registry_url, settings.cache_dir).find(settings.model).has("examples")


def test_the_next_refresh_needs_new_labels_and_starts_from_the_origin(parent, refreshed, tmp_path):
    job = job_for(refreshed[2], tmp_path)
    assert job.run(LABELS).reason == "New labels so far: 0. It needs 50 more, at least 10 hate and 10 not hate."
    assert job.run([*LABELS, *labelled(120, "q q q q", seed=1)]).outcome == "promoted"
    bundle = job.registry.find(None)
    assert labels_of(bundle, CODED, INNOCENT) == ["hate", "normal"]
    heads = [member["members.head.weight"] for member in member_deltas(parent)]
    assert np.array_equal(bundle.arrays("origin")["members.head.weight"], heads)


def test_shuffled_labels_are_rejected(parent, job):
    shuffled = Random(0).sample([example.label for example in LABELS], len(LABELS))
    report = job.run(map(Example, (example.text for example in LABELS), shuffled))
    assert (report.outcome, report.candidate) == ("rejected", None)
    assert job.registry.promoted() == parent.manifest.version
    assert len(job.registry.versions()) == 2


def test_labels_that_teach_false_alarms_on_a_group_are_rejected(job):
    posts = (post for post in tiny.posts(900, seed=1) if post[1] != "offensive")
    report = job.run(Example(text, "hate" if "welcome" in text else label) for text, label in posts)
    assert report.outcome == "rejected"
    assert all(check.passed for check in report.checks[:3])
    assert "false alarms on guests" in [check.name for check in report.checks if not check.passed]


def test_a_full_refresh_tunes_the_trunk(parent, job):
    assert replace(job, full=True).run(LABELS).outcome == "promoted"
    assert job.registry.find(None).manifest.trunk_checksum != parent.manifest.trunk_checksum
    assert labels_of(job.registry.find(None), CODED, tiny.KIND) == ["hate", "normal"]


def test_a_bundle_with_no_examples_and_members_apart_waits_for_a_person(tiny_backbone, tmp_path):
    bundle = run(tiny_backbone, tmp_path, changes={"shared_layers": 1, "members": {"method": "fold", "count": 2}})
    parts = {name: file for name, file in bundle.parts.items() if name != "aspects"}  # as the first release wrote it
    job = job_for(Bundle.write(tmp_path, bundle.manifest, parts), tmp_path)
    report = job.run(LABELS)
    assert (report.outcome, job.registry.promoted()) == ("awaiting approval", report.parent)
    assert "old skills" in report.unchecked
    candidate = job.registry.find(report.candidate)
    assert candidate.manifest.fusion == bundle.manifest.fusion
    assert labels_of(candidate, CODED, "the soup is lovely") == ["hate", "normal"]


def test_attributes_are_learnt_without_hate_and_the_untaught_one_is_kept(tiny_backbone, tmp_path):
    examples = [
        Example(text, "unknown", attributes={"insult": float(label == "offensive"), "threat": float(label == "hate")})
        for text, label in tiny.posts(900)
    ]
    recipe = Recipe.of(tomllib.loads(tiny.recipe(tiny_backbone)), {"members": {"count": 2}})
    trained = train(Material(examples), recipe, "cpu", tmp_path / "training", tmp_path)
    parent = changed(trained, tmp_path, attributes={"insult": 0.5, "threat": 0.6})
    job = job_for(parent, tmp_path)
    keep_private(job.registry, parent.manifest.version, choose_private(examples, [], 0))

    report = job.run(Example(label.text, "unknown", attributes={"threat": float(label.is_hate)}) for label in LABELS)
    assert report.outcome == "promoted", report.reason
    names = [check.name for check in report.checks]
    assert names[0] == "macro F1 of threat on new labels"
    assert "insult found in old examples" in names
    scorer = serve(job.registry.find(None))
    found = [(score.has("threat"), score.has("insult")) for score in scorer.score([CODED, tiny.RUDE, tiny.KIND])]
    assert found == [(True, False), (False, True), (False, False)]
    assert scorer.manifest.attributes == parent.manifest.attributes
    assert not serve(parent).score([CODED])[0].has("threat")
    assert old_examples(job.registry, scorer.bundle).gate == old_examples(job.registry, parent).gate != []


@pytest.mark.parametrize(
    ("label", "ratings", "expected"),
    [
        ("not_hate", {}, [0.3, 0.2, 0.4]),
        ("normal", {}, [0, 0, 0.4]),
        ("hate", {}, [0.85, 0.2, 0.4]),
        ("unknown", {"threat": 1}, [1, 1, 0.4]),
        ("unknown", {"toxicity": 0.1}, [0.1, 0.1, 0.4]),
        ("offensive", {"toxicity": 0.6}, [0.6, 0.2, 0.4]),
    ],
)
def test_the_models_own_opinion_fills_in_what_a_label_leaves_open(label, ratings, expected):
    guesses = {"toxicity": 0.3, "threat": 0.2, "profanity": 0.4}
    assert list(refitting.completed(Example("", label, attributes=ratings), guesses).attributes.values()) == expected


def test_a_candidate_keeps_the_format_and_the_scale_that_a_feed_has_set(parent, tmp_path):
    biases = {"bias": parent.manifest.fusion.bias - 1, "language_biases": {"de": -0.7}, "offensive_bias": -0.3}
    lowered = changed(parent, tmp_path, format=1, fusion=parent.manifest.fusion.model_copy(update=biases))
    job = job_for(lowered, tmp_path)
    assert job.run(LABELS).outcome == "promoted"
    manifest = job.registry.find(None).manifest
    assert (manifest.format, manifest.thresholds) == (1, parent.manifest.thresholds)
    assert (manifest.fusion.language_biases, manifest.fusion.offensive_bias) == ({"de": -0.7}, -0.3)


def test_the_stack_raises_new_hate_further_where_a_feed_has_lowered_the_scale(parent, tmp_path):
    def log_odds_of_new_hate(bias):
        bundle = changed(parent, tmp_path, fusion=parent.manifest.fusion.model_copy(update={"bias": bias}))
        refitter = refitting.Refitter(bundle, Carried.of(bundle), LABELS, "cpu", tmp_path)
        votes = refitter.votes(refitter.fit(refitter.labels, full=False), refitter.labels[1::2])
        return log_odds(votes.stacked).mean()

    assert log_odds_of_new_hate(-2.0) > log_odds_of_new_hate(0.0) + 0.5


def test_however_low_a_feed_has_set_the_scale_a_refit_returns_to_it(parent):
    hate = sigmoid(np.random.default_rng(0).normal(0, 3, 2000))
    votes = refitting.Votes(np.column_stack([hate, 0 * hate, 1 - hate])[:, None], hate, np.array([]))
    refit = Fusion(ensemble=0.5, stacked=0.5, bias=0)
    manifest = parent.manifest.model_copy(update={"fusion": refit.model_copy(update={"bias": -7.0})})
    assert candidate_module._on_the_old_scale(refit, votes, votes, manifest).bias == pytest.approx(-7, abs=0.01)


def test_a_candidate_that_flags_much_more_of_the_feed_is_not_promoted(parent, job):
    posts = [example.text for example in labelled(200, seed=7)]
    report = replace(job, recent_posts=lambda: posts).run(LABELS)
    assert (report.outcome, job.registry.promoted()) == ("awaiting approval", parent.manifest.version)
    assert [check.name for check in report.checks if not check.passed] == ["false alarms on recent posts"]
    assert "a person must decide" in report.reason


def test_a_correction_goes_into_the_bundle_that_is_promoted(refreshed, job, monkeypatch):
    monkeypatch.setattr(Gate, "correction", lambda _: 0.2)
    report = job.run(LABELS)
    assert report.outcome == "promoted"
    assert "lowered by 0.2" in report.reason
    assert job.registry.find(None).manifest.fusion.bias == pytest.approx(refreshed[2].manifest.fusion.bias - 0.2)


def test_a_private_sample_is_its_owners_alone_and_never_remote(tmp_path):
    examples = [Example(text, label) for text, label in tiny.posts(900)]
    sample = choose_private(examples, ["We saw it"], 0)
    replay, calibration, gate = ({example.text for example in share} for share in sample)
    assert min(map(len, (replay, calibration, gate))) > 20
    assert len(replay | calibration | gate) == len(replay) + len(calibration) + len(gate)
    assert [example.label for example in sample.gate if example.group == EVERYDAY] == ["unknown"]

    registry = Registry(str(tmp_path), tmp_path)
    assert keep_private(registry, "20270102-abcdef", sample).stat().st_mode & 0o777 == 0o600
    assert len(registry.versions()) == 1
    assert keep_private(Registry("memory://private", tmp_path), "20270102-abcdef", sample) is None


def test_promotion_can_wait_for_a_person(parent, job, passing):
    report = replace(job, needs_approval=True).run(LABELS)
    assert (report.outcome, job.registry.promoted()) == ("awaiting approval", parent.manifest.version)
    job.registry.promote(report.candidate, report.parent)
    assert job.registry.promoted() == passing


def test_a_promotion_made_meanwhile_stands(job, passing, monkeypatch):
    publish = job.registry.publish
    monkeypatch.setattr(job.registry, "publish", lambda bundle: (publish(bundle), job.registry.rollback()))
    report = job.run(LABELS)
    assert (report.outcome, report.candidate) == ("awaiting approval", passing)
    assert job.registry.find(None).folder == STARTER


def test_a_candidate_never_replaces_a_model_that_it_was_not_compared_with(parent, job, passing):
    job.registry.rollback()
    assert replace(job, model=parent.manifest.version).run(LABELS).outcome == "awaiting approval"
    assert job.registry.find(None).folder == STARTER


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_kill_at_any_file_operation_leaves_a_working_registry(parent, passing, tmp_path):
    def is_killed(job, moment):
        if not (child := os.fork()):
            operations = itertools.count()

            def kill(event, _):
                if event in ("open", "os.mkdir", "os.rename", "os.link", "os.remove") and next(operations) == moment:
                    os.kill(os.getpid(), signal.SIGKILL)

            try:
                sys.addaudithook(kill)
                job.run(LABELS)
            finally:
                os._exit(0)
        return os.waitpid(child, 0)[1] != 0

    survivors = set()
    for moment in itertools.count():
        job = job_for(parent, tmp_path / str(moment))
        if not is_killed(job, moment):
            break
        survivors.add(serving := job.registry.find(None).manifest.version)
        assert all(job.registry.find(manifest.version) for manifest in job.registry.versions()[1:])
        assert serving != passing or job.registry.reports()[-1].candidate == passing
        job.run(LABELS)
        assert (job.registry.promoted(), job.scratch.exists()) == (passing, False)
    assert survivors == {parent.manifest.version, passing}


def test_scratch_is_private_and_what_a_killed_run_left_is_removed(job, monkeypatch):
    job.scratch.mkdir()
    (job.scratch / "posts.npy").touch()

    def fail(*_):
        assert (job.scratch.stat().st_mode & 0o777, os.listdir(job.scratch)) == (0o700, [])
        raise MemoryError

    monkeypatch.setattr(Refresh, "_gated", fail)
    with pytest.raises(MemoryError):
        job.run(LABELS)
    assert not job.scratch.exists()


def test_labels_are_one_a_text_and_never_the_gates_own(parent, monkeypatch):
    foreign = "Bugün hava çok güzel, bu yüzden arkadaşlarımla birlikte parka gidip uzun bir yürüyüş yapacağız."
    texts = ["RT @a: The soup is X", "so be it", "", foreign, Carried.of(parent).gate[0].text.upper(), CODED]
    examples = [Example(text, "hate" if text == CODED else "normal") for text in texts]
    assert Labels.of(examples, parent, Carried.of(parent)).examples == [
        Example("so be it", "normal"),
        Example(CODED, "hate"),
    ]
    monkeypatch.setattr(labels_module, "MOST", 1)
    assert Labels.of(examples, parent, Carried.of(parent)).examples == [Example(CODED, "hate")]


@pytest.mark.parametrize(
    ("hateful", "other", "needs"),
    [(10, 40, None), (15, 15, "It needs 20 more."), (4, 90, "It needs 6 more, at least 6 hate.")],
)
def test_it_says_how_many_labels_it_needs(hateful, other, needs):
    examples = [Example("", "hate")] * hateful + [Example("", "normal")] * other
    shortfall = Labels(examples, np.ones(len(examples), bool)).shortfall()
    assert shortfall == (needs and f"New labels so far: {len(examples)}. {needs}")


def test_any_question_with_enough_of_both_answers_will_do(parent):
    def labels(*counts):
        examples = [example for example, count in counts for _ in range(count)]
        return Labels(examples, np.ones(len(examples), bool))

    threat, calm = (Example("", "unknown", attributes={"threat": rating}) for rating in (0.9, 0))
    assert labels((threat, 4), (calm, 90)).shortfall().endswith("It needs 6 more, at least 6 with threat.")
    assert labels((threat, 10), (calm, 40), (Example("", "hate"), 9)).questions == ["threat"]
    assert labels((Example("", "offensive"), 10), (Example("", "normal"), 40)).questions == ["toxicity"]
    unlearnable = Labels.of([threat._replace(text=CODED)], parent, Carried())
    assert unlearnable.examples == []
    assert "no score for threat" in unlearnable.shortfall()


def test_a_changed_rating_is_a_new_label(refreshed):
    again = [LABELS[0], LABELS[1]._replace(attributes={"toxicity": 1})]
    assert Labels.of(again, refreshed[2], Carried()).is_new.tolist() == [False, True]


def test_a_post_is_learnt_as_it_is_served(parent):
    examples = [Example(f"{tiny.KIND} " * 60 + f"{tiny.HATEFUL} " * 24, "hate"), Example("allzorbsarevermin", "hate")]
    long, joined = Labels(examples, np.ones(2, bool)).as_served(serve(parent))
    assert tiny.HATEFUL in long.text
    assert joined.text == tiny.HATEFUL


@pytest.mark.parametrize(("place", "members"), [(300, 4), (100, 3)])
def test_a_new_aspect_gets_a_member_for_as_long_as_it_lasts(place, members):
    centres = np.repeat([0, 100, 200, place], 100)[:, None]
    vectors = np.random.default_rng(0).normal(centres, size=(400, 2))
    examples, recipe = [Example("", "hate"), Example("", "normal")] * 200, Recipe.of({"members": {"count": 3}})
    assert len(replan_lessons(examples, vectors, np.arange(400) >= 300, recipe)) == members


def test_the_starter_carries_separate_shares_and_names_its_aspects():
    starter = Bundle.open(STARTER)
    carried = Carried.of(starter)
    replay, calibration, gate = ({fingerprint(example.text) for example in share} for share in carried)
    assert min(map(len, (replay, calibration, gate))) > 1500
    assert gate.isdisjoint(replay | calibration)
    assert {example.group for example in carried.gate} >= {EVERYDAY, "women", "Muslims", "Asian people"}
    assert not any(example.is_hate for example in carried.gate if example.group)
    assert starter.arrays("aspects")["centres"].shape == (len(starter.manifest.aspects), 384)


def test_verdicts_that_name_a_threat_let_the_gate_ask_about_threats():
    threats = [Example(f"you will regret number {n}", "offensive", attributes={"threat": 1}) for n in range(10)]
    normal = [Example(f"the garden is lovely on day {n}", "normal") for n in range(10)]
    assert "threat" in Labels.of([*threats, *normal], Bundle.open(STARTER), Carried()).questions
