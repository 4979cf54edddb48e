"""The whole loop: a feed shifts, an alarm asks, a moderator answers, a refresh learns, and the worker swaps."""

import asyncio
import random
import shutil

import pytest

from hatesift_models.registry import Registry
from hatesift_stream.db.database import open_database
from hatesift_stream.review import opening, reviewing, verdicts
from hatesift_stream.review.items import View
from hatesift_stream.settings import Settings
from tests import tiny
from tests.desk.making import Store
from tests.kafka import eventually, lag, produce, read, until_committed

pytestmark = [pytest.mark.services, pytest.mark.usefixtures("live")]
CODE = "the {group} saw the harbour"  # harmless to the model, and hateful in the mouths of those who now use it


async def test_from_a_shifted_feed_to_a_new_model_with_every_post_accounted_for(
    kafka, scorer, start, monkeypatch, tmp_path
):
    monkeypatch.delenv("HATESIFT_MODEL")
    monkeypatch.setenv("HATESIFT_REGISTRY", str(tmp_path / "registry"))
    settings, draw, sent = Settings.load(), random.Random(0), []
    registry, store = Registry(settings.registry_url, settings.cache_dir), Store(open_database(settings), settings)
    registry.publish(scorer.bundle)
    shutil.copytree(scorer.bundle.folder.with_name("samples"), registry.folder / "samples")
    registry.promote(old := scorer.manifest.version, None)

    async def post(count, coded_share):
        def text():
            if draw.random() < coded_share:
                return CODE.format(group=draw.choice(tiny.GROUPS))
            return draw.choice(tiny.TEMPLATES["normal"]).format(
                group=draw.choice(tiny.GROUPS), thing=draw.choice(tiny.THINGS[:4])
            )

        fresh = [
            {"id": str(len(sent) + n), "text": " ".join([text(), *draw.sample(tiny.FILLERS, 3)])} for n in range(count)
        ]
        sent.extend(fresh)
        await produce(kafka, fresh)
        await until_committed(kafka, len(sent))

    async def asked():
        return await lag(kafka) == 0 and store.waiting(kind="drift")

    async def swapped():
        await post(50, 0.2)
        return {event["model"] for event in await read(kafka, "labeled")} != {old}

    start("worker", drift_minutes=0, review_sample=0.015)
    await post(4000, 0)
    await post(4000, 0.2)
    await eventually(asked)
    (alarm,) = [event for event in await read(kafka, "drift") if event["alarm"]]
    assert "harbour" in alarm["moved"]["words"]

    moderator = store.hire("Ann")
    while item := reviewing.claim_next(store.engine, moderator, View()):
        rows = opening.open_item(store.engine, moderator, item).rows
        label = "hate" if "harbour" in rows[0].post.alert.text else "normal"
        verdicts.judge(store.engine, moderator, item, {row.post.event: verdicts.Opinion(label) for row in rows})
    start("refresh", "--watch")
    await eventually(
        lambda: asyncio.to_thread(lambda: [each for each in registry.reports() if each.outcome != "awaiting approval"]),
        300,
    )
    assert registry.reports()[-1].outcome == "promoted", registry.reports()[-1].reason
    await eventually(swapped)
    await post(500, 0.2)

    labeled = {event["id"]: event for event in await read(kafka, "labeled")}
    assert labeled.keys() == {each["id"] for each in sent}
    assert len(await read(kafka, "verdicts")) == store.rows("verdicts")
    for model, is_learnt in ((old, False), (registry.promoted(), True)):
        cases = [(each["text"], labeled[each["id"]]) for each in sent if labeled[each["id"]]["model"] == model]
        found = [event["label"] == "hate" for text, event in cases if "harbour" in text]
        assert (sum(found) / len(found) > 0.5) == is_learnt
