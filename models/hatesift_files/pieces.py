"""A JSON document of any size, cut into pieces that fit in memory. Each piece keeps its own text."""

import json
import re
from collections.abc import Callable, Iterator
from io import StringIO
from typing import NamedTuple, TextIO

from hatesift_files.paths import EVERY

Steps = tuple[str, ...]

_WINDOW_CHARACTERS = 4 << 20
_MAX_DEPTH = 16
_GAP = re.compile(r"[\s,:;\ufeff]*+")
_CLOSING = {"[": "]", "{": "}"}
_DECODER = json.JSONDecoder(strict=False, parse_int=str)


class BrokenJsonError(Exception):
    """The reading cannot go on: a value is broken, too large or too deep."""


class Piece(NamedTuple):
    """`place` leads from one of the file's own records to the piece. It has `*` for an entry of a list."""

    place: Steps
    text: str


def document_pieces(start: str, rest: TextIO) -> Iterator[Piece]:
    """The entries of an array, or values that follow one another. Only one that is too large is cut up further."""
    scanner = _Scanner(start, rest)
    if scanner.skip("["):
        while not scanner.skip("]"):
            yield from scanner.pieces(())
    while scanner.next_character():
        yield from scanner.pieces(())


def texts_at(piece: Piece, wanted: Steps) -> Iterator[str]:
    """The text of each value in the piece that lies at the wanted place."""

    def is_on_the_way(place: Steps) -> bool:
        return len(place) < len(wanted) and is_within(wanted, place)

    parts = (
        _Scanner(piece.text, StringIO()).pieces(piece.place, is_on_the_way) if is_on_the_way(piece.place) else [piece]
    )
    for place, text in parts:
        if is_within(wanted, place) and len(place) == len(wanted):
            yield text
        elif is_within(wanted, place[: len(wanted)]) and len(place) > len(wanted):
            raise BrokenJsonError  # a wanted value had to be cut up


def is_within(wanted: Steps, place: Steps) -> bool:
    """Whether the wanted path starts at this place."""
    return len(place) <= len(wanted) and all(step in (EVERY, taken) for step, taken in zip(wanted, place, strict=False))


class _Scanner:
    """Moves a window over the text."""

    def __init__(self, start: str, rest: TextIO) -> None:
        self._window = start
        self._position = 0
        self._rest = rest
        self._has_more = True

    def pieces(self, place: Steps, must_open: Callable[[Steps], bool] = lambda _: False) -> Iterator[Piece]:
        """The next value: whole if it can be, and else its parts."""
        opening = self.next_character()
        if opening not in _CLOSING or not must_open(place):
            text = self._take_value()
            if text is not None:
                yield Piece(place, text)
                return
            if opening not in _CLOSING or len(place) >= _MAX_DEPTH:
                raise BrokenJsonError
        self.skip(opening)
        while not self.skip(_CLOSING[opening]):
            step = EVERY if opening == "[" else self._take_key()
            yield from self.pieces((*place, step), must_open)

    def next_character(self) -> str:
        """Past any blanks and punctuation. It is empty at the end of the text."""
        while True:
            gap = _GAP.match(self._window, self._position)
            self._position = gap.end() if gap else self._position
            if not self._has_more or len(self._window) - self._position >= _WINDOW_CHARACTERS:
                return self._window[self._position : self._position + 1]
            more = self._rest.read(_WINDOW_CHARACTERS)
            self._window = self._window[self._position :] + more
            self._position = 0
            self._has_more = bool(more)

    def skip(self, character: str) -> bool:
        is_next = self.next_character() == character
        if is_next:
            self._position += 1
        return is_next

    def _take_value(self) -> str | None:
        start = self._position
        try:
            _, self._position = _DECODER.raw_decode(self._window, start)
        except (ValueError, RecursionError):
            return None
        return self._window[start : self._position]

    def _take_key(self) -> str:
        text = self._take_value() if self.next_character() == '"' else None
        if text is None:
            raise BrokenJsonError
        return str(_DECODER.decode(text))
