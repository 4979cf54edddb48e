"""The guide to Mastodon and Bluesky: its rehearsal, and the settings with which it starts on each platform."""

import shlex

import pytest

from hatesift_stream.actions.platforms import platforms_of
from hatesift_stream.db.database import open_database
from hatesift_stream.settings import Settings
from hatesift_stream.sources.live import open_feed
from tests.actions.making import SECRET, example_receiver, overturn
from tests.desk.making import Store, until
from tests.guides import code_blocks, settings_in, shell
from tests.site import served

GUIDE = "guides/mastodon-bluesky.md"
REHEARSAL, MASTODON, BLUESKY = code_blocks(GUIDE, "sh")
POLICIES, CONFIGURATIONS = code_blocks(GUIDE, "toml")[::2], code_blocks(GUIDE, "toml")[1::2]


@pytest.fixture
def save_files(tmp_path, monkeypatch):
    def save(part):
        (tmp_path / "policy.toml").write_text(POLICIES[part])
        (tmp_path / "hatesift.toml").write_text(CONFIGURATIONS[part])

    monkeypatch.chdir(tmp_path)
    return save


async def test_the_rehearsal_hides_a_post_and_shows_it_again(settings, save_files, tmp_path, monkeypatch):
    save_files(0)
    (tmp_path / "posts.jsonl").write_text(code_blocks(GUIDE, "json")[0])
    monkeypatch.delenv("HATESIFT_HOME")
    receiving, starting = (shlex.split(line, comments=True) for line in REHEARSAL.splitlines())
    assert receiving == [f"HATESIFT_WEBHOOK_SECRET={SECRET}", "python", "receiver.py"]
    hidden, shown = (block.strip() for block in code_blocks(GUIDE, "text"))
    rehearsal = Settings.load()
    store = Store(open_database(rehearsal), rehearsal)

    with example_receiver(tmp_path) as (url, printed):
        own = {"model": settings.model, "registry": settings.registry_url, "action_webhook": url}
        with served(tmp_path / "log", *starting[1:], **own):
            await until(store.waiting)
            (entry,) = store.waiting()
            store.judge(store.hire("ana"), "offensive")
            await until(lambda: printed() == [hidden])
            overturn(store.engine, store.hire("lena", lead=True), entry.alert.event_id, "normal")
            await until(lambda: printed() == [hidden, shown])
    assert shell("hatesift actions list").count("\tdone\t") == 2


@pytest.mark.parametrize(("part", "commands", "platform"), [(1, MASTODON, "mastodon"), (2, BLUESKY, "ozone")])
def test_a_dry_run_has_all_that_its_feed_and_its_platform_need(save_files, part, commands, platform):
    """Opening a feed or a platform connects to nothing."""
    save_files(part)
    settings = Settings.load(**settings_in(commands.replace("…", "a-secret-of-the-readers-own")))
    assert open_feed(commands.split()[-1], settings)
    assert [each.name for each in platforms_of(settings)] == [platform]
    assert settings.actions_dry_run
