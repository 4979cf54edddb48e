"""A box to try any text."""

from fastapi import APIRouter, Response

from hatesift_models.scorer import MAX_TEXT_CHARACTERS, Score
from hatesift_stream.desk.visit import SignedIn
from hatesift_stream.desk.wording import ATTRIBUTES
from hatesift_stream.desk.words import highlight

router = APIRouter()


@router.get("/try")
def try_page(visit: SignedIn) -> Response:
    return visit.page("try", text="", score=None, problem=None)


@router.post("/try")
async def try_text(visit: SignedIn) -> Response:
    text = visit.form.get("text", "")
    if len(text) > MAX_TEXT_CHARACTERS:
        problem = f"A text may have {MAX_TEXT_CHARACTERS:,} characters, and this one has {len(text):,}."
        return visit.page("try", 413, text=text, score=None, problem=problem)
    (score,) = await visit.desk.score([text])
    found = [name for name in ATTRIBUTES if score.has(name)]
    cause = _cause(score, found)
    pieces = await highlight(text, visit.desk.score, cause) if cause else [(text, 0)]
    return visit.page("try", text=text, score=score, problem=None, found=found, cause=cause, pieces=pieces)


def _cause(score: Score, found: list[str]) -> str | None:
    """The score to mark words for: a threat, else hate, else another attribute. A harmless text gets no marks."""
    if "threat" in found:
        return "threat"
    if score.label == "hate":
        return "hate"
    return found[0] if found else None
