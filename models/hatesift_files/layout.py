"""Where a JSON file's posts are: in its own records, or in lists inside them. Where that is unclear, the user says."""

import shlex
from dataclasses import dataclass

from hatesift_files.errors import HatesiftError
from hatesift_files.names import column_name, is_id_name, listed
from hatesift_files.paths import EVERY
from hatesift_files.pieces import Steps
from hatesift_files.survey import Survey

_LONGEST_EXAMPLE = 2000
_MOST_NAMED_LISTS = 8


@dataclass(frozen=True)
class PostList:
    """One place that holds posts."""

    place: Steps = ()  # it is empty for the file's own records
    texts: tuple[str, ...] = ()  # the paths to the text within each post. Without any, the usual names apply


def guess_layout(survey: Survey, is_one_object: bool) -> list[PostList]:
    """Only a usual name counts, and only if there is one such place and most records have it."""
    places = _places_of_posts(survey)
    common_keys = {path[-1] for path in places if _is_common(survey, path)}
    usual = [path for path in places if path[-1] in common_keys]
    if len(usual) > 1:
        raise several_places(usual)
    if usual:
        return _layout(survey, usual, is_one_object)
    others = _likely_texts(survey)
    if others:
        raise _question("it is not clear which field has the text. It may be at", others, _best_guess(others))
    return [PostList()]


def named_layout(survey: Survey, names: list[str], is_one_object: bool) -> list[PostList]:
    """A name is a path from the top of the file, or else from an object somewhere inside it."""
    paths = [tuple(name.split(".")) for name in names]
    starts = _outermost([start for path in paths for start in _starts_of(survey, path)])
    if len(starts) > 1:
        raise several_places([(*start, *paths[0]) for start in starts])
    if not starts:
        others = _likely_texts(survey)
        if not others:
            return [PostList((), tuple(names))]
        raise _question(f"no record has a text at {listed(names)}. It may be at", others, _best_guess(others))
    start = starts[0]
    if EVERY in start:
        place = _list_of(start)
        texts = tuple(".".join((*start[len(place) :], name)) for name in names)
        return [PostList(place, texts)]
    return _layout(survey, [_as_spelled(survey, (*start, *path)) for path in paths], is_one_object)


def listed_posts(survey: Survey) -> list[Steps]:
    """The places of those posts that lie in lists."""
    return [path for path in _places_of_posts(survey) if EVERY in path]


def several_places(paths: list[Steps]) -> HatesiftError:
    if len(paths) > _MOST_NAMED_LISTS and len(set(map(len, paths))) == 1:
        # So many places of one shape are the values of an object that is keyed by id.
        paths = [tuple(steps[0] if len(set(steps)) == 1 else EVERY for steps in zip(*paths, strict=True))]
    return _question("the posts could be at", paths, paths)


def _question(cause: str, paths: list[Steps], example: list[Steps]) -> HatesiftError:
    names = [".".join(path) for path in paths]
    option = "".join(filter(str.isprintable, ",".join(".".join(path) for path in example)[:_LONGEST_EXAMPLE]))
    return HatesiftError(
        f"{cause} {listed(names)}. Name one, or several with commas between, as in --text-column {shlex.quote(option)}"
    )


def _layout(survey: Survey, paths: list[Steps], is_one_object: bool) -> list[PostList]:
    """The entries of a list are posts if they have ids, or if the file is one object. Else they are a post's parts."""
    finds = [survey.finds[path] for path in paths if path in survey.finds]
    are_posts = is_one_object or any(find.has_id for find in finds)
    if not are_posts or not all(EVERY in path for path in paths):
        return [PostList((), tuple(".".join(path) for path in paths))]
    texts: dict[Steps, list[str]] = {}
    for path in paths:
        place = _list_of(path)
        texts.setdefault(place, []).append(".".join(path[len(place) :]))
    return [PostList(place, tuple(filter(None, inner))) for place, inner in texts.items()]


def _list_of(path: Steps) -> Steps:
    """The path up to its last `*`."""
    while path and path[-1] != EVERY:
        path = path[:-1]
    return path


def _places_of_posts(survey: Survey) -> list[Steps]:
    """A text inside another post is a part of it, such as a link's title, unless it is a reply like that post."""
    posts = {path: find for path, find in survey.finds.items() if find.is_post}

    def is_part_of(path: Steps, outer: Steps) -> bool:
        holder = posts[outer].holder
        below = path[len(holder) :]
        if path == outer or path[: len(holder)] != holder:
            return False
        if outer == holder:  # the caller knows the whole record
            return True
        is_reply = EVERY in below and posts[path].has_id and path[-1] == outer[-1]
        is_wrapped = not holder and EVERY in below
        return len(below) > 1 and not is_reply and not is_wrapped

    return [path for path in posts if not any(is_part_of(path, outer) for outer in posts)]


def _is_common(survey: Survey, path: Steps) -> bool:
    """A field that few records have, such as the options of a poll, is not their text."""
    find = survey.finds[path]
    most_entries = max(survey.entries[path[:end]] for end in range(len(path) + 1))
    return 2 * find.records >= survey.records and 2 * find.times >= most_entries


def _likely_texts(survey: Survey) -> list[Steps]:
    """Those with the most prose first."""
    finds = {path: find for path, find in survey.finds.items() if not is_id_name(path[-1])}
    likely = [path for path, find in finds.items() if find.spaces or find.is_post] or list(finds)
    return sorted(likely, key=lambda path: -finds[path].spaces)


def _best_guess(likely: list[Steps]) -> list[Steps]:
    """A title and the text beside it make one post, so a user who takes the advice misses neither."""
    beside = [path for path in likely if path[:-1] == likely[0][:-1]]
    titles = [path for path in beside if column_name(path[-1]) == "title"]
    others = [path for path in beside if path not in titles]
    return [*titles[:1], *others[:1]]


def _starts_of(survey: Survey, path: Steps) -> list[Steps]:
    """The places from which the path leads to a text."""
    return [found[: -len(path)] for found in survey.finds if _fits(path, found[-len(path) :])]


def _as_spelled(survey: Survey, path: Steps) -> Steps:
    found = next((found for found in survey.finds if _fits(path, found)), path)
    return tuple(step if step == EVERY or step.isdecimal() else key for step, key in zip(path, found, strict=True))


def _fits(path: Steps, found: Steps) -> bool:
    return len(path) == len(found) and all(map(_is_step_to, path, found))


def _is_step_to(step: str, key: str) -> bool:
    return step == EVERY or (step.isdecimal() and key == EVERY) or column_name(step) == column_name(key)


def _outermost(places: list[Steps]) -> list[Steps]:
    unique = list(dict.fromkeys(places))
    return [place for place in unique if not any(place != outer and place[: len(outer)] == outer for outer in unique)]
