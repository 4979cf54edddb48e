"""How the aspects differ in writing. This describes all of the data, and feeds no score."""

import html
import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import emoji
import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics.pairwise import cosine_similarity

from hatesift_models.arrays import Array
from hatesift_models.text.normalise import normalise
from hatesift_offline.data.examples import Example
from hatesift_offline.reports.plots import aspect_map
from hatesift_offline.reports.report import Cell, Report, Table

_BIGRAMS = 50
_MAPPED_POSTS = 3000


def add_styles(
    report: Report, run: str, examples: Sequence[Example], vectors: Array, aspects: dict[str, Array]
) -> None:
    aspects = {name: inside for name, inside in aspects.items() if inside.any()}
    texts = {name: [examples[n].text for n in np.flatnonzero(inside).tolist()] for name, inside in aspects.items()}
    bigrams = [[bigram for text in own for bigram in _bigrams(text)] for own in texts.values()]
    similarity = cosine_similarity(TfidfVectorizer(analyzer=list, max_features=_BIGRAMS).fit_transform(bigrams))

    pairs = [
        {"aspect": name, **dict(zip(texts, row.tolist(), strict=True))}
        for name, row in zip(texts, similarity, strict=True)
    ]
    styles = [_style(name, own, found) for (name, own), found in zip(texts.items(), bigrams, strict=True)]
    note = f"Cosine between TF-IDF vectors of the {_BIGRAMS} most frequent bigrams."
    report.tables += [
        Table(f"{run}: bigram similarity", pairs, note),
        Table(f"{run}: writing style", styles, "Means per post."),
    ]

    from umap.umap_ import UMAP  # it takes seconds to load

    points = UMAP(metric="cosine", random_state=0, n_jobs=1, compatibility_layout=True).fit_transform(
        vectors[:_MAPPED_POSTS]
    )
    shown = {name: inside[:_MAPPED_POSTS] for name, inside in aspects.items()}
    report.plots.append(aspect_map(f"{run}: aspects by UMAP", points, shown))


def _bigrams(text: str) -> list[str]:
    """Without emoji, whose names would be the most frequent bigrams everywhere."""
    plain = normalise(emoji.replace_emoji(html.unescape(text), " ")).lower()
    return [" ".join(pair) for pair in pairwise(re.findall(r"\w[\w']*", plain))]


def _style(name: str, texts: list[str], bigrams: list[str]) -> dict[str, Cell]:
    words = [word for text in texts for word in text.split()]
    return {
        "aspect": name,
        "posts": len(texts),
        "words": len(words) / len(texts),
        "word length": sum(map(len, words)) / max(len(words), 1),
        "links": sum(normalise(text).split().count("http") for text in texts) / len(texts),
        "emoji": sum(emoji.emoji_count(html.unescape(text)) for text in texts) / len(texts),
        "frequent bigrams": ", ".join(bigram for bigram, _ in Counter(bigrams).most_common(3)),
    }
