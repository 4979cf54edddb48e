"""The drift role: joins all workers' parts into windows, and judges each of them once."""

from collections.abc import Callable
from typing import cast

import numpy as np
import orjson
from redis import Redis
from redis.client import Pipeline

from hatesift_stream import metrics
from hatesift_stream.drift.detector import Detector
from hatesift_stream.drift.explanation import explain
from hatesift_stream.drift.observer import WINDOW_PARTS, pack, parts_key, unpack
from hatesift_stream.drift.samples import Sample, Samples
from hatesift_stream.drift.summary import merge, size
from hatesift_stream.events.hashing import stable_hash
from hatesift_stream.events.routing import Message, Topic, message
from hatesift_stream.events.shapes import DriftWindow, as_event
from hatesift_stream.events.times import stamp

VERDICTS = 100
_KEPT_SECONDS = 30 * 86_400

Disagreement = Callable[[str], tuple[int, int]]


class Windows:
    """`disagreement` gives how many of the last verdicts on a model's posts went against it, and how many there are."""

    def __init__(self, redis: Redis, prefix: str, disagreement: Disagreement = lambda _: (0, 0)) -> None:
        self._redis = redis
        self._disagreement = disagreement
        self._samples = Samples(redis, prefix)
        self._parts = parts_key(prefix)
        self._state = f"{prefix}drift:state"
        self._unsent = f"{prefix}drift:unsent"

    def close(self) -> tuple[list[Message], Callable[[], None]]:
        """The events of all full windows, and what to call once the broker has them."""
        while self._redis.llen(self._parts) >= WINDOW_PARTS:
            self._redis.transaction(self._close_one, self._state)
        unsent = cast(list[bytes], self._redis.lrange(self._unsent, 0, -1))
        messages = []
        for event, asked in map(orjson.loads, unsent):
            messages.append(message(Topic.DRIFT, "drift", event))
            messages += self._alerts_on(asked)
            for signal, value in event["signals"].items():
                metrics.DRIFT.labels(signal).set(value)
            metrics.DRIFT_WINDOWS.labels("alarm" if event["alarm"] else "quiet").inc()

        def sent() -> None:
            for entry in unsent:
                self._redis.lrem(self._unsent, 1, entry)  # type: ignore[arg-type]

        return messages, sent

    def _alerts_on(self, event_ids: list[str]) -> list[Message]:
        """They are looked up only now, so that a text lies in one place, where erasure finds it."""
        if not event_ids:
            return []
        alerts = [sample.alert for sample in self._samples.all() if sample.alert.event_id in event_ids]
        return [message(Topic.REVIEW, str(alert.id), alert) for alert in alerts]

    def _load_detector(self, commands: Pipeline) -> Detector:
        state = cast(bytes | None, commands.get(self._state))
        if not state:
            return Detector()
        header, reference = unpack(state)
        return Detector(**header, reference=reference)

    def _close_one(self, commands: Pipeline) -> None:
        """Of several workers that try at once, one succeeds: the others find the state changed, and look again."""
        parts = list(map(unpack, cast(list[bytes], commands.lrange(self._parts, 0, WINDOW_PARTS - 1))))
        if len(parts) < WINDOW_PARTS:
            return
        detector = self._load_detector(commands)
        window = merge(summary for _, summary in parts)
        about, _ = parts[-1]  # the last part's time and model stand for the window's
        against, verdicts = self._disagreement(about["model"])
        if verdicts >= VERDICTS:
            window[f"moderators:{about['model']}"] = np.array([verdicts, against])

        finding = detector.judge(window)
        event = DriftWindow(
            event_id=stable_hash("drift", detector.windows, about["at"]),
            window=detector.windows,
            at=stamp(about["at"]),
            model=about["model"],
            posts=size(window["words"]),
            signals=dict(finding.signals),
            alarm=bool(finding.confirmed),
        )
        asked: list[Sample] = []
        if finding.confirmed:
            event.moved, asked = explain(finding, window, about, self._samples.all())

        commands.multi()
        commands.ltrim(self._parts, WINDOW_PARTS, -1)
        state = pack({"windows": detector.windows, "suspects": detector.suspects}, detector.reference)
        commands.set(self._state, state, ex=_KEPT_SECONDS)
        commands.rpush(self._unsent, orjson.dumps([as_event(event), [sample.alert.event_id for sample in asked]]))
