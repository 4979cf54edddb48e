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
from hatesift_stream.runtime.ingest import from_items, naming_first_fault
from hatesift_stream.runtime.modes import REPLAY, replay_settings
from hatesift_stream.runtime.pipeline import open_topics, running_pipeline
from hatesift_stream.runtime.private_topics import Tap
from hatesift_stream.scoring.loading import load_scorer
from hatesift_stream.scoring.service import ScoringService
from hatesift_stream.settings import Settings


def output_paths(folder: Path) -> dict[Topic, Path]:
    return {topic: folder / f"{topic}.jsonl" for topic in OUTPUTS}


async def run_into(folder: Path, inputs: Iterable[Input | None], settings: Settings) -> Counter[Topic]:
    scorer = load_scorer(settings, cached=True)
    folder.mkdir(parents=True, exist_ok=True)
    written: Counter[Topic] = Counter()
    with ExitStack() as stack, progress(None, "Running", unit="post") as bar:
        files = {topic: stack.enter_context(path.open("wb")) for topic, path in output_paths(folder).items()}

        def write(topic: Topic, events: list[bytes]) -> None:
            files[topic].write(b"\n".join(events) + b"\n")
            files[topic].flush()
            written[topic] += len(events)
            if topic is Topic.LABELED:
                bar.update(len(events))

        await replay(naming_first_fault(inputs), settings, scorer, write)
    return written


async def replay(inputs: Iterable[Input | None], settings: Settings, scorer: Scorer, tap: Tap) -> None:
    """Takes the inputs through the pipeline in order, and shows `tap` every event that comes out. It never acts."""
    settings = replay_settings(settings, scorer.manifest.version)
    async with (
        open_topics(REPLAY, settings, tap) as topics,
        running_pipeline(REPLAY, topics, Stores(settings), ScoringService(settings, scorer)) as pipeline,
    ):
        await topics.feed(from_items(inputs))
        await pipeline.settle()
