"""Examples that a language model wrote and labelled for Hatesift, of the kinds that public sets lack.

Each language has one compressed text file. A line is `CODES|text`, an empty line ends a group of contrasting examples,
and `# topic` starts a topic. The codes are N for harmless, or any of H (hate), I (insult), T (threat), P (profanity)
and S (sexually explicit).
"""

import lzma
from collections.abc import Iterator
from pathlib import Path

import emoji

from hatesift_offline.data.carried import EVERYDAY
from hatesift_offline.data.examples import Example, bucket
from hatesift_offline.data.sets.reading import HARMLESS

FOLDER = Path(__file__).with_name("written")

_CODES = {"I": "insult", "T": "threat", "P": "profanity", "S": "sexual_explicit"}
_SURE = 0.95
_COARSE = 0.55  # the toxicity of swearing or lewd talk that aims at nobody
_LIKE_A_FEED = ("politics", "news", "fandom", "senses", "dialect", "games", "feed", "mendfeed", "mendpolitics")
_RUDE_EMOJI = "🖕"


def written_examples() -> Iterator[Example]:
    """A group stays in one split. One in fourteen is for testing, and as many for development."""
    for path in sorted(FOLDER.glob("*.txt.xz")):
        language = path.name.partition(".")[0]
        for section in lzma.decompress(path.read_bytes()).decode().split("\n# ")[1:]:
            topic, *groups = section.strip().split("\n\n")
            for group in groups:
                split = {0: "test", 1: "dev"}.get(bucket(group.partition("\n")[0], 14), "train")
                for line in group.split("\n"):
                    yield _example(line, topic)._replace(split=split, language=language)


def lone_emoji() -> Iterator[Example]:
    """No emoji alone is hate, whomever it shows."""
    for picture, data in emoji.EMOJI_DATA.items():
        if data["status"] == emoji.STATUS["fully_qualified"] and "skin_tone" not in data["en"]:
            codes = "IP" if picture == _RUDE_EMOJI else "N"
            yield _example(f"{codes}|{picture}", "emoji")._replace(split="train", language="en")


def _example(line: str, topic: str) -> Example:
    codes, _, text = line.partition("|")
    attributes = HARMLESS | {name: _SURE for code, name in _CODES.items() if code in codes}
    is_abuse = not set(codes).isdisjoint("HIT")
    if is_abuse:
        attributes["toxicity"] = _SURE
        attributes["severe_toxicity"] = min(0.3 * (len(codes) - 1) + 0.2 * ("T" in codes), 0.8)
    elif codes != "N":
        attributes["toxicity"] = _COARSE
    if "H" in codes and "I" not in codes:
        del attributes["insult"]  # where hate ends and name-calling starts is not clear enough to teach
    label = "hate" if "H" in codes else "offensive" if is_abuse else "normal" if codes == "N" else "not_hate"
    group = EVERYDAY if topic in _LIKE_A_FEED and not is_abuse else None
    return Example(text, label, group=group, functionality=topic, attributes=attributes)
