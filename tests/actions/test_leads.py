"""What a lead sees and does, at the desk and on the command line."""

from typer.testing import CliRunner

from hatesift_stream.cli.main import app
from tests.actions import mocks
from tests.actions.making import ruled, skeet, toot
from tests.desk.serving import visitor
from tests.desk.test_pages import HOSTILE


async def test_the_desk_tells_a_lead_and_lets_them_retry_settle_and_resume(bench, mastodon):
    bench.configure(actions_per_hour=2)
    bench.arrive(*(ruled(toot(n), "report") | {"rule": HOSTILE} for n in (1, 2, 3)))
    mastodon.faults = [mocks.error(403, HOSTILE), mocks.error(404, "Record not found")]
    await bench.send()
    lead = visitor(bench.store, "lou", lead=True)
    assert "Automatic actions are paused. 2 actions need a person." in lead.words("/verdicts")
    assert "Record not found" in lead.words("/actions")
    assert lead.page("/actions").css("main script, main img") == []

    moderator = visitor(bench.store, "ana")
    assert "paused" not in moderator.words("/verdicts")
    moderator.page("/actions", 403)
    for path in ("/actions/1/retry", "/actions/1/settle", "/actions/1/undo", "/actions/resume"):
        assert moderator.submit(path).status_code == 403

    lead.submit("/actions/1/retry")
    lead.submit("/actions/2/settle")
    lead.submit("/actions/resume", held="send")
    await bench.send()
    assert bench.states() == ["report: done", "report: settled", "report: done"]
    assert "No actions." in lead.words("/actions")
    assert len(lead.page("/actions?everything=true").css("article")) == 3
    assert "person" not in lead.words("/verdicts")

    lead.submit("/actions/3/undo")
    assert (bench.states()[-1], bench.actions()[-1].moderator) == ("undo report: waiting", "lou")
    assert "took back 1 action." in lead.words("/audit")


async def test_the_commands_list_retry_settle_resume_and_undo(bench, ozone, monkeypatch):
    settings = bench.store.settings
    monkeypatch.setenv("HATESIFT_HOME", str(settings.home))
    monkeypatch.setenv("HATESIFT_DATABASE", settings.database.get_secret_value() if settings.database else "")

    def run(*arguments):
        return CliRunner().invoke(app, ["actions", *arguments], catch_exceptions=False)

    bench.configure(actions_per_hour=2)
    bench.arrive(*(ruled(skeet(n)) | {"rule": "a\x1b[2Jb"} for n in (1, 2, 3)))
    ozone.is_moderator = False
    await bench.send()
    rows = [line.split("\t") for line in run("list", "--open").stdout.splitlines()]
    assert [(row[0], row[2], row[6]) for row in rows] == [
        (number, state, "rule a [2Jb") for number, state in (("3", "held"), ("2", "failed"), ("1", "failed"))
    ]
    assert run("resume").exit_code == 2
    for arguments in (["settle", "2"], ["retry"], ["resume", "--discard-held"]):
        assert run(*arguments).exit_code == 0
    assert bench.states() == ["label: waiting", "label: settled", "label: cancelled"]
    run("undo", "1")
    assert bench.states()[0] == "label: cancelled"
