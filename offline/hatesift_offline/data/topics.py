"""A post's topics: those that its data set names, else those whose keywords it holds."""

import tomllib
from functools import cache
from pathlib import Path

from hatesift_models.stack import stems
from hatesift_offline.data.examples import Example


def topics_of(example: Example) -> tuple[str, ...]:
    if example.topics is not None:
        return example.topics
    words = set(stems(example.text))
    return tuple(topic for topic, keywords in _keywords().items() if not words.isdisjoint(keywords))


@cache
def _keywords() -> dict[str, set[str]]:
    lists = tomllib.loads(Path(__file__).with_name("topic_keywords.toml").read_text("utf-8"))
    return {topic: set(stems(words)) for topic, words in lists.items()}
