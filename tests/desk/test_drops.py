"""What came in equals what is stored and what was dropped."""

import random
from collections import Counter

import pytest
from prometheus_client import REGISTRY
from pydantic import SecretStr

from hatesift_stream.actions import webhooks
from hatesift_stream.db.database import writing
from hatesift_stream.db.drops import Drop, count_drops
from hatesift_stream.events.routing import Topic
from tests.desk.making import ago, alert


def in_metrics(role):
    labels = {reason: {"role": role, "reason": reason} for reason in Drop}
    return Counter({each: REGISTRY.get_sample_value("hatesift_role_drops_total", labels[each]) or 0 for each in Drop})


@pytest.mark.parametrize("seed", range(3))
def test_every_alert_is_stored_or_counted(store, seed):
    store.settings = store.settings.model_copy(update={"webhooks": [SecretStr("http://127.0.0.1:1/hook")]})
    draw = random.Random(seed)
    before = {role: in_metrics(role) for role in ("queue", "webhooks")}
    came_in = 0
    for _ in range(30):
        posts = draw.choices(range(80), k=8)
        alerts = [alert(n, author=f"author {n % 20}", at=ago(draw.uniform(-9, 1e6))) for n in posts]
        store.take(*alerts)
        webhooks.take(store.engine, store.settings, Topic.HATE, alerts)
        came_in += len(alerts)
        store.delete(*draw.choice([(str(draw.randrange(80)),), (None, f"author {draw.randrange(40)}")]))
        store.run_for(days=1)
        store.tidy()

    for role, table in (("queue", "posts"), ("webhooks", "deliveries")):
        assert set(store.drops(role)) == set(Drop)
        assert store.rows(table) + sum(store.drops(role).values()) == came_in
        assert in_metrics(role) - before[role] == store.drops(role)


def test_a_transaction_that_fails_counts_nothing(store):
    def fail():
        with writing(store.engine) as connection:
            count_drops(connection, "queue", Drop.EXPIRED, 5)
            raise RuntimeError("on purpose")

    before = in_metrics("queue")
    with pytest.raises(RuntimeError, match="on purpose"):
        fail()
    store.take(alert(1))
    assert (store.drops(), in_metrics("queue")) == ({}, before)
