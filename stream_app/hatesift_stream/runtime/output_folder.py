"""`hatesift run`: each output topic into a file of its own."""

from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

from hatesift_models.progress import progress
from hatesift_models.scorer import Scorer
from hatesift_stream.db.stores import Stores
from hatesift_stream.events.posts import Input
from hatesift_stream.events.routing import OUTPUTS, Topic
from hatesift_stream.runtime.flow import Sink, flowing
from hatesift_stream.runtime.ingest import from_items, naming_first_fault
from hatesift_stream.scoring.loading import load_scorer
from hatesift_stream.scoring.service import Service
from hatesift_stream.settings import Settings


def output_paths(folder: Path) -> dict[Topic, Path]:
    return {topic: folder / f"{topic}.jsonl" for topic in OUTPUTS}


async def run_into(folder: Path, items: Iterable[Input | None], settings: Settings) -> Counter[Topic]:
    scorer = load_scorer(settings, cached=True)
    folder.mkdir(parents=True, exist_ok=True)
    written: Counter[Topic] = Counter()
    with ExitStack() as stack, progress(None, "Running", unit="post") as bar:
        files = {topic: stack.enter_context(path.open("wb")) for topic, path in output_paths(folder).items()}

        def write(topic: Topic, events: list[bytes]) -> None:
            files[topic].write(b"\n".join(events) + b"\n")
            files[topic].flush()
            written[topic] += len(events)
            bar.update(len(events) if topic is Topic.LABELED else 0)

        await replay(naming_first_fault(items), settings, scorer, write)
    return written


async def replay(items: Iterable[Input | None], settings: Settings, scorer: Scorer, sink: Sink) -> None:
    """With one model throughout, and no trace in the live system's queue, records, windows or webhooks."""
    apart = {"roles": ["score", "authors", "drift"], "redis": None, "database": None, "drift_minutes": 0}
    settings = settings.model_copy(update={"model": scorer.manifest.version, **apart})
    async with (
        Service(settings, scorer).running() as service,
        flowing(settings, service, Stores(settings), sink, in_order=True) as (flow, _),
    ):
        await flow.feed(from_items(items))
        await flow.settle()
