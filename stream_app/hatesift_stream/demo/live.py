"""`hatesift demo`: plays the feed through the pipeline and draws what comes out."""

import tempfile
import time
from collections import Counter, deque
from collections.abc import Iterator
from pathlib import Path

import orjson
from rich.bar import Bar
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.panel import Panel
from rich.table import Column, Table
from rich.text import Text

from hatesift_files.rows import InputFile
from hatesift_stream.db.database import using_database
from hatesift_stream.demo.history import invent_history
from hatesift_stream.events.posts import Input
from hatesift_stream.events.routing import Topic
from hatesift_stream.events.shapes import Event
from hatesift_stream.review import moderators
from hatesift_stream.runtime.ingest import from_items
from hatesift_stream.runtime.modes import DEMO, demo_settings
from hatesift_stream.runtime.web import WebServer
from hatesift_stream.settings import Settings
from hatesift_stream.sources.reader import Reader
from hatesift_stream.tasks import alongside, stop_signal

FEED = Path(__file__).with_name("feed.jsonl")
SCENES = Path(__file__).with_name("scenes.jsonl")  # other languages, a threat, a pile-on, a rule and a report
POLICY = Path(__file__).with_name("policy.toml")
_COLOURS = {"normal": "green", "offensive": "yellow", "hate": "red", "unscored": "bright_black"}
_RATE_SECONDS = 3
_ALERTS_SHOWN = 8


class Board:
    def __init__(self, title: str) -> None:
        self._title = title
        self._topics: Counter[Topic] = Counter()
        self._labels: Counter[str] = Counter()
        self._arrivals: list[float] = []
        self._alerts: deque[tuple[Topic, Event]] = deque(maxlen=_ALERTS_SHOWN)

    def add(self, topic: Topic, values: list[bytes]) -> None:
        self._topics[topic] += len(values)
        for event in map(orjson.loads, values):
            if topic is Topic.LABELED:
                self._labels[event["label"]] += 1
                self._arrivals.append(time.monotonic())
            elif topic in (Topic.HATE, Topic.REVIEW):
                self._alerts.appendleft((topic, event))

    def __rich__(self) -> RenderableType:
        total = self._topics[Topic.LABELED]
        rate = sum(time.monotonic() - moment < _RATE_SECONDS for moment in self._arrivals) / _RATE_SECONDS
        counts = (
            f"[bold]{total}[/] posts   [bold]{rate:.1f}[/]/s   [red]{self._topics[Topic.HATE]}[/] hate alerts   "
            f"[yellow]{self._topics[Topic.REVIEW]}[/] for review   {self._topics[Topic.DEAD_LETTER]} dead-lettered"
        )
        labels = Table.grid(Column(width=9), Column(width=4, justify="right"), Column(ratio=1), padding=(0, 1))
        for label, colour in _COLOURS.items():
            labels.add_row(label, str(self._labels[label]), Bar(total or 1, 0, self._labels[label], color=colour))
        text_column = Column("Text", ratio=1, no_wrap=True)
        alerts = Table("Latest alerts", "Reason", "Hate", text_column, box=None, expand=True, pad_edge=False)
        for topic, event in list(self._alerts):
            colour = "red" if topic is Topic.HATE else "yellow"
            hate = f"{event['scores']['hate']:.2f}" if event["scores"] else ""
            alerts.add_row(Text(topic, colour), event["reason"], hate, Text(event["text"]))
        return Panel(Group(counts, "", labels, "", alerts), title=self._title, subtitle="an invented feed", width=100)


async def play(settings: Settings, rate: float, stay: bool | None) -> None:
    """In a home of its own, so that no invented post reaches a real queue or webhook."""

    def paced() -> Iterator[Input | None]:
        for path in (FEED, SCENES):
            for item in Reader().file(InputFile(path)):
                yield item
                time.sleep(1 / rate)

    console = Console()
    with tempfile.TemporaryDirectory() as home:
        apart = demo_settings(settings, Path(home)).changed(policy=settings.policy or POLICY)
        server = WebServer(apart, or_any_port="port" not in settings.given())
        with using_database(apart) as database:
            invent_history(database)
            token = moderators.add(database, "demo", lead=True)
        scorer = server.service.scorer
        board = Board(f"Hatesift: model {scorer.manifest.version} on {scorer.engine.name}")
        stop = stop_signal()
        async with server.with_pipeline(DEMO, board.add) as topics:
            print(f"The moderators' desk, by a link that works once: {server.link('demo')}")
            print(f"To sign in again, use the token {token}", flush=True)

            async def show() -> None:
                with Live(board, console=console, refresh_per_second=8):
                    await topics.feed(server.counting_dead_letters(from_items(paced())))
                if console.is_terminal if stay is None else stay:
                    print("The feed has ended. The desk stays open until Ctrl-C.", flush=True)
                else:
                    stop.set()

            async with alongside(show()):
                await stop.wait()
