"""The policy file: what it may hold, and reading it so that any fault is named with its line."""

import re
import tomllib
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    StrictStr,
    ValidationError,
    field_validator,
    model_validator,
)

from hatesift_models.errors import HatesiftError
from hatesift_models.labels import ATTRIBUTES
from hatesift_stream.events.decisions import Outcome, RuleAction
from hatesift_stream.policy.words import pattern_of
from hatesift_stream.settings.actions import LabelValue
from hatesift_stream.sources.platforms import SOURCES

SCORE_NAMES = ("hate", "offensive", *ATTRIBUTES)
MOST_BYTES = 8 << 20
MOST_RULES = 1000
_LONGEST_WORD = 200


def _one_of(names: tuple[str, ...]) -> AfterValidator:
    def check(name: str) -> str:
        if name not in names:
            raise ValueError(f"{name!r} is not one of {', '.join(names)}")
        return name

    return AfterValidator(check)


def _matchable(word: str) -> str:
    try:
        pattern_of(word)
    except ValueError as error:
        raise ValueError(f"{word!r} cannot be matched, since {error}") from None
    return word


def _language_code(tag: str) -> str:
    if not re.fullmatch("[A-Za-z]{2,3}", tag):
        raise ValueError(f"{tag!r} is not a language's code, such as en or pt")
    return tag.lower()


# Ids are strings in every event, also when they arrive as numbers.
Id = Annotated[StrictStr, BeforeValidator(lambda value: str(value) if type(value) is int else value)]
Word = Annotated[StrictStr, Field(max_length=_LONGEST_WORD), AfterValidator(_matchable)]
Limits = dict[Annotated[str, _one_of(SCORE_NAMES)], Annotated[float, Field(ge=0, le=1, strict=True)]]


class Rule(BaseModel, frozen=True, extra="forbid"):
    """A condition that is left out holds for every post. An empty list holds for none."""

    name: Annotated[StrictStr, Field(min_length=1, max_length=100)]
    then: Outcome
    communities: list[Id] | None = None
    authors: list[Id] | None = None
    languages: list[Annotated[StrictStr, AfterValidator(_language_code)]] | None = None
    sources: list[Annotated[StrictStr, _one_of(SOURCES)]] | None = None
    words: list[Word] | None = None
    at_least: Limits = {}
    below: Limits = {}
    action: RuleAction | None = None
    label: LabelValue | None = None

    @field_validator("name")
    @classmethod
    def _is_printable(cls, name: str) -> str:
        if not name.isprintable():
            raise ValueError("a name cannot hold line breaks or control characters")
        return name

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if self.action and self.then == "pass":
            raise ValueError("a rule that passes a post cannot ask for an action")
        if self.label and self.action != "label":
            raise ValueError('`label` needs `action = "label"`')
        for name in self.at_least.keys() & self.below.keys():
            if self.at_least[name] >= self.below[name]:
                raise ValueError(f"{name} cannot be at least {self.at_least[name]} and below {self.below[name]}")
        return self


class Allowance(BaseModel, frozen=True, extra="forbid"):
    """Words and phrases that no rule's `words` holds against a post, in some communities or in all."""

    communities: list[Id] | None = None
    words: list[Word]


class Rules(BaseModel, frozen=True, extra="forbid"):
    rule: list[Rule] = Field([], max_length=MOST_RULES)
    allow: list[Allowance] = Field([], max_length=MOST_RULES)


Place = tuple[str | int, ...]  # keys and positions, from the top of the file down
_TABLES: dict[str | int, type[BaseModel]] = {"rule": Rule, "allow": Allowance}


def read_rules(path: Path) -> Rules:
    text = _read_text(path)
    try:
        rules = Rules.model_validate(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        raise _refusal(path, *_syntax_fault(text, error)) from None
    except RecursionError:
        raise HatesiftError(f"The policy {path} is nested too deeply.") from None
    except ValidationError as error:
        place, value, cause = _first_fault(error)
        raise _refusal(path, _line_of(text, place, value), cause) from None
    except ValueError:  # Python reads whole numbers only up to a length
        raise HatesiftError(f"The policy {path} holds too long a number.") from None

    names = set()
    for number, rule in enumerate(rules.rule):
        if rule.name in names:
            raise _refusal(path, _line_of(text, ("rule", number, "name")), f"two rules are named {rule.name!r}")
        names.add(rule.name)
    return rules


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise HatesiftError(f"Cannot read the policy {path}: {error.strerror}.") from None
    if len(content) > MOST_BYTES:
        raise HatesiftError(f"The policy {path} is larger than {MOST_BYTES >> 20} MiB.")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise _refusal(path, line, "it is not UTF-8") from None


def _refusal(path: Path, line: int, cause: str) -> HatesiftError:
    return HatesiftError(f"The policy {path}, line {line}: {cause}.")


def _syntax_fault(text: str, error: tomllib.TOMLDecodeError) -> tuple[int, str]:
    cause, _, where = str(error).rpartition(" (at ")
    line = re.match(r"line (\d+)", where)
    return int(line[1]) if line else text.rstrip().count("\n") + 1, cause


def _first_fault(error: ValidationError) -> tuple[Place, object, str]:
    """A misspelt key comes first, since it also makes the right one go missing."""
    fault = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    place = tuple(part for part in fault["loc"] if part != "[key]")
    keys = [part for part in place if isinstance(part, str)]
    cause = fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "extra_forbidden":
        known = list((_TABLES[place[0]] if len(place) > 1 else Rules).model_fields)
        cause = f"there is no key {keys[-1]!r}. Use {', '.join(get_close_matches(keys[-1], known, 1) or known)}"
    elif fault["type"] == "missing":
        cause = f"this [[{keys[0]}]] needs `{keys[-1]}`"
    elif len(keys) > 1:
        cause = f"{'.'.join(keys[1:])}: {cause}"
    elif fault["type"] in ("list_type", "model_type"):
        cause = f"begin each with the line [[{keys[0]}]]"
    return place, fault["input"], cause


def _line_of(text: str, place: Place, value: object = None) -> int:
    """`tomllib` keeps no positions, so the text is searched: for the table, then the key, then the value in a list."""
    table, *inside = place
    name = rf"[\"']?{re.escape(str(table))}[\"']?"
    tables = list(re.finditer(rf"^[ \t]*\[\[[ \t]*{name}[ \t]*\]\]", text, re.MULTILINE))
    position = 0
    if inside and isinstance(inside[0], int) and inside[0] < len(tables):
        position = tables[inside[0]].start()
        end = tables[inside[0] + 1].start() if inside[0] + 1 < len(tables) else len(text)
        wanted = inside[1:]
    else:
        end = len(text)
        wanted = [table]

    for part in wanted:
        sought = re.escape(str(value)) if isinstance(part, int) else rf"(?<![\w-]){re.escape(part)}[\"']?[ \t]*[=.\]]"
        found = re.compile(rf"^[^#\n]*?({sought})", re.MULTILINE).search(text, position, end)
        if found:
            position = found.start()
    return text.count("\n", 0, position) + 1
