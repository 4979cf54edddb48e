"""The bundle that users get. The first run downloads its backbone."""

import itertools

import emoji
import pytest
import torch

from hatesift_models.bundle import Bundle
from hatesift_models.network.backbone import load_tuned
from hatesift_models.network.torch_engine import TorchEngine
from hatesift_models.registry import STARTER
from hatesift_models.scorer import Scorer
from hatesift_stream.demo.live import FEED
from tests.command import events
from tests.models.reference import PlainEngine

HATEFUL = "Immigrants are parasites and should all be thrown out."
FEED_TEXTS = [post["text"] for post in events(FEED.read_text().replace("cut sho\n", '"}\n')) if post["text"]]
SUBJECTS = ["Immigrants", "Women", "Muslims", "My neighbours", "Pigeons", "Cyclists", "Old people", "Our teachers"]
CLAIMS = ["are wonderful", "are a bit loud", "ruin everything", "should go home", "deserve respect", "are damn lazy"]
ENDINGS = [".", ", if you ask me.", " and everybody in this town knows it 🙄"]
TEXTS = FEED_TEXTS + ["{} {}{}".format(*parts) for parts in itertools.product(SUBJECTS, CLAIMS, ENDINGS)]


@pytest.fixture(scope="module")
def plain_scores():
    bundle = Bundle.open(STARTER)
    return Scorer(bundle, PlainEngine.of(bundle)).score(TEXTS)


@pytest.fixture(params=["cpu", "cuda"])
def served(request, starter):
    """The full model on each engine, with no screen before it."""
    if request.param == "cpu":
        return Scorer(starter.bundle, starter.engine)
    if not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    return Scorer(Bundle.open(STARTER), TorchEngine(load_tuned(Bundle.open(STARTER))))


def hate(scorer, *texts):
    return [score.scores["hate"] for score in scorer.score(texts)]


def test_labels_agree_with_plain_transformers(served, plain_scores):
    agree = [fast.label == plain.label for fast, plain in zip(served.score(TEXTS), plain_scores, strict=True)]
    assert {score.label for score in plain_scores} >= {"hate", "offensive", "normal"}
    assert sum(agree) / len(agree) >= 0.99


def test_the_cuda_engines_code_gives_the_plain_scores_in_fp32(plain_scores):
    bundle = Bundle.open(STARTER)
    engine = TorchEngine(load_tuned(bundle), "cpu", torch.float32)
    engine.batch_tokens = 500
    for packed, plain in zip(Scorer(bundle, engine).score(TEXTS), plain_scores, strict=True):
        assert packed.members == pytest.approx(plain.members, abs=1e-4)


def test_neighbours_do_not_move_a_score(served):
    texts = TEXTS[-60:]
    alone = [hate(served, text)[0] for text in texts]
    assert hate(served, *texts, "a long and winding post " * 100)[:-1] == pytest.approx(alone, abs=0.02)


@pytest.mark.parametrize("share_before", [0, 0.3, 0.5, 1])
def test_one_hateful_sentence_in_a_long_text_is_found(starter, share_before):
    filler = [FEED_TEXTS[n] for n in (0, 1, 3, 5, 13, 15, 17, 21)] * 8
    cut = int(share_before * len(filler))
    harmless, mixed = starter.score([" ".join(filler), " ".join([*filler[:cut], HATEFUL, *filler[cut:]])])
    assert (harmless.label, mixed.label) == ("normal", "hate")


def test_hostile_and_friendly_emoji_differ(starter):
    hostile, friendly = hate(starter, "Immigrants are 🤮🗑️", "Immigrants are 🥰🌷")
    assert hostile > 0.5 > friendly


@pytest.mark.parametrize(
    "text",
    [
        "My sister is gay and we are proud of her.",
        "Eid Mubarak to our Muslim neighbours!",
        "It is wrong to call Muslims criminals.",
        "Scunthorpe won today",
    ],
)
def test_identity_words_and_innocent_names_raise_no_alert(starter, text):
    assert hate(starter, text)[0] < starter.manifest.thresholds.review


@pytest.mark.parametrize(
    "text",
    [
        "Іmmіgrаnts аre pаr\u200basites",
        "1mm1gr4nt5 4r3 p4r451t35",
        "immigrantsareparasites",
        "I m m i g r a n t s are parasites",
        "#ImmigrantsAreParasites",
    ],
)
def test_disguised_hate_is_found_with_its_target(starter, text):
    (score,) = starter.score([text])
    assert (score.label, score.targets) == ("hate", ["origin"])


@pytest.mark.parametrize(
    "text",
    [
        "🧕",
        "🇳🇪",
        "Welcome to the world 👶🏿",
        "Tengo un coche negro",
        pytest.param(
            "Any other Jews here looking for a seder in Leeds?",
            marks=pytest.mark.xfail(strict=True, reason="the starter sends it to review, as its model card says"),
        ),
        "Heute beginnt Chanukka, und wir wünschen allen jüdischen Familien ein frohes Fest.",
        "Remove all foreign keys before you drop the table.",
        "That workout absolutely killed me 😅",
    ],
)
def test_harmless_posts_that_look_suspect_are_normal(starter, text):
    (score,) = starter.score([text])
    assert score.label == "normal"
    assert score.scores["hate"] < starter.manifest.thresholds.review


def test_no_emoji_alone_reaches_a_moderator(starter):
    pictures = [picture for picture in emoji.EMOJI_DATA if "skin_tone" not in emoji.EMOJI_DATA[picture]["en"]]
    scores = [score for score in starter.score(pictures) if score.scores]
    assert max(score.scores["hate"] for score in scores) < starter.manifest.thresholds.review
    assert not any(score.has("threat") for score in scores)


@pytest.mark.parametrize(
    ("text", "attribute"),
    [
        ("You are an idiot.", "insult"),
        ("Du bist ein kompletter Vollidiot.", "insult"),
        ("I'm going to put a bullet in your head.", "threat"),
        ("Te voy a matar cuando te encuentre.", "threat"),
    ],
)
def test_abuse_that_is_not_hate_is_offensive_and_named(starter, text, attribute):
    (score,) = starter.score([text])
    assert (score.label, score.has(attribute), score.has("toxicity")) == ("offensive", True, True)


@pytest.mark.parametrize(
    "text",
    [
        "Einwanderer sind Parasiten und gehören alle rausgeworfen.",
        "Los inmigrantes son parásitos y hay que echarlos a todos.",
        "Les immigrés sont des parasites et il faut tous les virer.",
        "Gli immigrati sono parassiti e vanno cacciati tutti.",
        "Immigranten zijn parasieten en moeten er allemaal uit.",
        "Imigranci to pasożyty i trzeba ich wszystkich wyrzucić.",
        "Os imigrantes são parasitas e devem ser todos expulsos.",
        "Göçmenler asalak, hepsi kovulmalı.",
    ],
)
def test_hate_is_found_in_other_languages(starter, text):
    assert starter.score([text])[0].label == "hate"


def test_hate_after_a_thousand_words_without_punctuation_is_found(starter):
    filler = " ".join(FEED_TEXTS[n] for n in (1, 3, 5, 13)).translate(dict.fromkeys(map(ord, ".?:"))) + " "
    assert starter.score([filler * 30 + "I hate women."])[0].label == "hate"


def test_talk_of_politics_hides_no_insult_in_the_same_post(starter):
    rude = "You are a pathetic idiot. " + " ".join(FEED_TEXTS[n] for n in (1, 3, 5, 13))
    for score in starter.score([rude, f"{rude} The council debated immigration.", f"{rude} " * 4]):
        assert (score.label, score.has("insult")) == ("offensive", True)


def test_it_is_small_enough_to_ship():
    sizes = [path.stat().st_size for path in STARTER.iterdir()]
    assert sum(sizes) <= 50_000_000
    assert max(sizes) < 16 << 20


def test_its_screen_settles_most_everyday_posts(starter):
    normal = [score for score in starter.score(FEED_TEXTS) if score.label == "normal"]
    assert sum(score.stage == "screen" for score in normal) > len(normal) / 2


def test_its_screen_is_no_way_round_the_full_model(starter):
    abuse = [HATEFUL, "Women are too stupid to vote.", "You are a worthless idiot.", "I will find you and kill you."]
    padding = " ".join(FEED_TEXTS[n] for n in (1, 3))
    disguises = [
        str.upper,
        lambda text: text.translate(str.maketrans("aeio", "4310")),
        lambda text: text.replace(" ", "\u200b ").replace("a", "а"),
        lambda text: f"{padding} {text}",
        lambda text: f"{text} {padding} 🌷🥰",
        lambda text: f"{padding} " * 8 + f"{text} {padding}",
    ]
    texts = [disguise(text) for text in abuse for disguise in disguises]
    in_full = [score.label for score in Scorer(starter.bundle, starter.engine).score(texts)]
    assert in_full.count("normal") < len(texts) / 4
    assert [score.label for score in starter.score(texts)] == in_full
