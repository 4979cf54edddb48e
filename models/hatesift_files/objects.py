"""JSON Lines, a JSON array, objects printed over several lines, or posts in lists inside any of these."""

import json
import logging
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from hatesift_files.errors import HatesiftError
from hatesift_files.json_fields import FieldFinder, has_named_text, has_usual_text
from hatesift_files.layout import PostList, guess_layout, listed_posts, named_layout, several_places
from hatesift_files.names import listed
from hatesift_files.paths import EVERY, split_paths
from hatesift_files.pieces import BrokenJsonError, Piece, Steps, document_pieces, is_within, texts_at
from hatesift_files.records import MAX_RECORD_BYTES, NOT_UTF8, BadRecordError, BadRow, Row
from hatesift_files.streams import KEEP_BYTES, WRONG_ENCODING, TextStream
from hatesift_files.survey import IsKnown, Survey

_ARRAY = re.compile(r"\s*+\[")
_PRETTY_ARRAY = re.compile(r"\s*+\[\r?\n[ \t]++\{")
_PRETTY_OBJECT = re.compile(r'\s*+\{[ \t\r]*+\n\s*+"')
_ASSIGNMENT = re.compile(r"\s*+(?:(?:var|let|const)\s++)?[\w$.]++\s*+=\s*+(?=[\[{])")  # as in `window.posts = […]`
_INNER_LIST = re.compile(r'"\s*+:\s*+\[\s*+\{')
_SURVEYED_CHARACTERS = 4 << 20
_SURVEYED_RECORDS = 200
_COST_OF_A_PIECE = 100  # in characters, so that tiny pieces too end the survey

log = logging.getLogger(__name__)


def read_objects(
    text: TextStream, text_column: str | None, is_known: IsKnown, may_be_document: bool
) -> Iterator[Row | BadRow]:
    is_array = bool((_ARRAY if may_be_document else _PRETTY_ARRAY).match(text.start))
    pieces = _pieces(text, is_array, may_be_document)
    number = 0
    try:
        layout, pieces = _find_layout(pieces, text_column, is_known, may_be_document)
        finders = {posts.place: FieldFinder(posts, is_known) for posts in layout}
        if () not in finders and not text_column:
            pieces = _refusing_other_posts(pieces, layout[0], is_known)
        for number, (finder, record) in enumerate(_records(pieces, finders), 1):
            raw = record.strip("\ufeff\r\n").encode("utf-8", KEEP_BYTES)
            if not raw or raw.isspace():
                continue
            try:
                yield Row(number, finder.fields(raw), raw)
            except BadRecordError as error:
                yield BadRow(number, WRONG_ENCODING if str(error) == NOT_UTF8 else str(error), raw)
    except BrokenJsonError:
        what = "array is broken" if is_array else "is broken"
        raise HatesiftError(f"the JSON {what} at record {number + 1}, or that is too large or too deep.") from None
    unused = [path for finder in finders.values() for path in finder.unused_paths]
    if unused and number:
        log.warning("No record has a text at %s.", listed(unused))


def _pieces(text: TextStream, is_array: bool, may_be_document: bool) -> Iterator[Piece]:
    assignment = _ASSIGNMENT.match(text.start)
    if is_array or assignment or _PRETTY_OBJECT.match(text.start):
        stream = text.open("")
        start = stream.read(len(text.start)).removeprefix("\ufeff")
        return document_pieces(start[assignment.end() :] if assignment else start, stream)
    stream = text.open("\n")
    first = text.line(stream)
    if may_be_document and len(first) > MAX_RECORD_BYTES and _INNER_LIST.search(first):
        return document_pieces(first, stream)
    return (Piece((), line) for line in text.lines_from(first, stream, ("\n",)))


def _find_layout(
    pieces: Iterator[Piece], text_column: str | None, is_known: IsKnown, may_be_document: bool
) -> tuple[list[PostList], Iterator[Piece]]:
    """Reads no further than it must, since a pipe may be slow. Gives back the pieces that may hold posts."""
    survey = Survey(is_known)
    held: list[Piece] = []
    size = 0
    is_cut_up = False
    for piece in pieces:
        value = _decoded(piece)
        is_cut_up |= bool(piece.place)
        if not piece.place and isinstance(value, dict):
            names = _names_in(value, text_column)
            if _is_a_post(value, names, is_known, is_first=survey.records == 0):
                return [PostList((), names)], chain(held, [piece], pieces)
        if value is not None:
            survey.add(piece.place, value)
        # The part of a large object that comes before its posts, such as a list of users, need not be kept.
        if not piece.place or _may_have_posts(survey, text_column):
            held.append(piece)
            size += len(piece.text) + _COST_OF_A_PIECE
        if size > _SURVEYED_CHARACTERS or survey.records >= _SURVEYED_RECORDS:
            break
    is_one_object = is_cut_up or (may_be_document and survey.records == 1)
    if text_column:
        return named_layout(survey, split_paths(text_column), is_one_object), chain(held, pieces)
    return guess_layout(survey, is_one_object), chain(held, pieces)


def _may_have_posts(survey: Survey, text_column: str | None) -> bool:
    if text_column is None:
        return survey.has_posts
    last_steps = (path.rpartition(".")[2] for path in split_paths(text_column))
    return any(survey.has_key(EVERY if step.isdecimal() else step) for step in last_steps)


def _names_in(record: dict[str, Any], text_column: str | None) -> tuple[str, ...]:
    if text_column is None:
        return ()
    return (text_column,) if text_column in record else tuple(split_paths(text_column))


def _is_a_post(record: dict[str, Any], names: tuple[str, ...], is_known: IsKnown, is_first: bool) -> bool:
    if is_known(record):
        return True
    if names:
        return not all(EVERY in name for name in names) and has_named_text(record, names)
    if not has_usual_text(record):
        return False
    # A first record with a `message` may yet be an envelope, as in {"message": "ok", "results": […]}.
    return "text" in record or not is_first or not _posts_in_lists((), record, is_known)


def _posts_in_lists(place: Steps, value: object, is_known: IsKnown) -> list[Steps]:
    survey = Survey(is_known)
    survey.add(place, value)
    return listed_posts(survey)


def _decoded(piece: Piece) -> object:
    try:
        return json.loads(piece.text.removeprefix("\ufeff"), strict=False)
    except (ValueError, RecursionError):
        return None


def _records(pieces: Iterator[Piece], finders: dict[Steps, FieldFinder]) -> Iterator[tuple[FieldFinder, str]]:
    """Each post's own JSON, with the finder for the list that it is in."""
    for piece in pieces:
        for place, finder in finders.items():
            for record in _entries(piece, place) if place else [_whole(piece)]:
                yield finder, record


def _whole(piece: Piece) -> str:
    if piece.place:
        raise BrokenJsonError
    return piece.text


def _entries(piece: Piece, place: Steps) -> list[str]:
    """A line that is broken costs only itself: it goes on as one record, to be refused."""
    try:
        return list(texts_at(piece, place))
    except BrokenJsonError:
        return [_whole(piece)]


def _refusing_other_posts(pieces: Iterator[Piece], posts: PostList, is_known: IsKnown) -> Iterator[Piece]:
    """A second list of posts may come long after the survey has ended. It must not be passed over in silence."""
    for piece in pieces:
        if not is_within(posts.place, piece.place[: len(posts.place)]):
            others = _posts_in_lists(piece.place, _decoded(piece), is_known)
            if others:
                raise several_places([(*posts.place, *posts.texts), *others])
        yield piece
