"""Posts with the scores that Perspective or Detoxify gave them."""

import re
from typing import Any, NamedTuple

from hatesift_files.rows import InputFile
from hatesift_models.errors import HatesiftError
from hatesift_offline.data.attribute_columns import RATING_COLUMNS, read_ratings
from hatesift_offline.data.labelled import flattened, whole_rows

_DECORATION = re.compile(r"^(?:perspective|detoxify|old)_|_score$")


class Rated(NamedTuple):
    text: str
    ratings: dict[str, float]


def read_rated(file: InputFile) -> list[Rated]:
    posts = []
    for row in whole_rows(file):
        fields = flattened(row.fields | _perspective_scores(row.fields))
        try:
            ratings = read_ratings({_DECORATION.sub("", name): value for name, value in fields.items()})
        except HatesiftError as error:
            raise HatesiftError(f"{file.path}, line {row.line}: {error}") from None
        posts.append(Rated(row.fields["text"], ratings))
    if not any(post.ratings for post in posts):
        raise HatesiftError(f"{file.path} has no old scores. Their columns may be {', '.join(RATING_COLUMNS)}.")
    return posts


def _perspective_scores(fields: dict[str, Any]) -> dict[str, Any]:
    """From a record that holds Perspective's whole answer."""
    answer = fields.get("attributeScores")
    scores = {}
    for name, attribute in answer.items() if isinstance(answer, dict) else ():
        match attribute:
            case {"summaryScore": {"value": value}}:
                scores[name] = value
    return scores
