"""Posts that lie in lists inside a JSON file's objects."""

import json
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hatesift_files import objects, pieces
from hatesift_files.errors import HatesiftError
from hatesift_files.records import Row
from hatesift_files.rows import InputFile

POSTS = [{"id": 1, "body": "a b"}, {"id": 2, "body": "c d"}]
OTHERS = [{"id": 3, "body": "e f"}]


def read(folder, document, text_column=None, name="a.json", indent=None):
    path = folder / name
    path.write_bytes(document if isinstance(document, bytes) else json.dumps(document, indent=indent).encode())
    return [row.fields["text"] if isinstance(row, Row) else None for row in InputFile(path, text_column=text_column)]


def lines(*records):
    return "\n".join(map(json.dumps, records)).encode()


@pytest.fixture
def small_windows(monkeypatch):
    """Makes a file of a few hundred bytes as hard as one of gigabytes."""
    monkeypatch.setattr(pieces, "_WINDOW_CHARACTERS", 64)
    monkeypatch.setattr(objects, "_SURVEYED_CHARACTERS", 150)


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize(
    "document",
    [
        {"name": "A room", "id": 9, "users": [{"id": 5, "name": "A user"}], "posts": POSTS, "count": 2},
        {"result": {"rooms": [{"posts": POSTS[:1]}, {"posts": []}, {"posts": POSTS[1:]}]}},
        {"items": [{"kind": "x", "data": post} for post in POSTS]},
        {"content": POSTS},
        [{"page": POSTS[:1]}, {"page": POSTS[1:]}],
        [{"post": post} for post in POSTS],
    ],
)
def test_the_one_place_with_a_usual_name_is_found(tmp_path, document, indent):
    assert read(tmp_path, document, indent=indent) == ["a b", "c d"]


@pytest.mark.parametrize(
    ("document", "candidates", "texts"),
    [
        ({"posts": POSTS, "comments": OTHERS}, "posts.*.body, comments.*.body", ["a b", "c d", "e f"]),
        ({"posts": [POSTS[0] | {"replies": OTHERS}]}, "posts.*.body, posts.*.replies.*.body", ["a b", "e f"]),
        ({"rows": [{"id": "1", "link": "x", "name": "a b", "said": "c d e"}]}, "rows.*.said, rows.*.name", ["c d e"]),
        ({"rows": ["a b", "c"]}, "rows.*", ["a b", "c"]),
        ([{"said": "a b"}, {"said": "c"}, {"said": "d", "embed": {"content": "e"}}], "said, embed", ["a b", "c", "d"]),
    ],
)
def test_any_doubt_is_settled_by_the_option_that_the_message_gives(tmp_path, document, candidates, texts):
    with pytest.raises(HatesiftError) as caught:
        read(tmp_path, document)
    assert f" at {candidates}" in str(caught.value)
    option, paths = shlex.split(str(caught.value))[-2:]
    assert option == "--text-column"
    assert read(tmp_path, document, paths) == texts


def test_an_envelopes_own_message_is_not_taken_for_the_only_post(tmp_path):
    envelope = {"message": "ok", "data": {"results": POSTS}}
    with pytest.raises(HatesiftError, match=r"message, data\.results\.\*\.body"):
        read(tmp_path, envelope)
    assert read(tmp_path, envelope, "results.*.body") == ["a b", "c d"]


@pytest.mark.parametrize("path", ["title,body", "posts.*.title,posts.*.body", "Posts.*.Title,Posts.*.Body"])
def test_a_path_starts_at_the_top_or_at_the_post(tmp_path, path):
    assert read(tmp_path, {"posts": [POSTS[0] | {"title": "t"}, POSTS[1]]}, path) == ["t\na b", "c d"]


def test_a_star_also_goes_through_an_object_that_is_keyed_by_id(tmp_path):
    document = {"posts": {f"k{number}": POSTS[0] for number in range(9)}}
    with pytest.raises(HatesiftError, match=r"--text-column 'posts\.\*\.body'"):
        read(tmp_path, document)
    assert read(tmp_path, document, "posts.*.body") == ["a b"] * 9


@pytest.mark.parametrize(("name", "data"), [("a.csv", b"Title,Body\na,b"), ("a.jsonl", b'{"title": "a", "body": "b"}')])
def test_a_title_that_is_not_read_is_mentioned(tmp_path, caplog, name, data):
    assert read(tmp_path, data, name=name) == ["b"]
    assert read(tmp_path, data, caplog.messages[0].split()[-1], name) == ["a\nb"]
    assert len(caplog.messages) == 1


def test_a_path_that_leads_nowhere_is_named(tmp_path, caplog):
    with pytest.raises(HatesiftError, match=r"no record has a text at bdoy\. It may be at posts\.\*\.body"):
        read(tmp_path, {"posts": POSTS}, "bdoy")
    assert read(tmp_path, POSTS, "body,titel") == ["a b", "c d"]
    assert "No record has a text at titel." in caplog.text


def test_among_many_records_only_entries_with_ids_are_posts_of_their_own(tmp_path):
    parts = {"id": 1, "parts": [{"body": "a"}, {"body": "b"}]}
    assert read(tmp_path, lines(parts, parts), "parts.*.body", "a.jsonl") == ["a\nb", "a\nb"]
    pages = lines({"items": POSTS}) + b'\n{"items": [{"id"\n\n' + lines({"items": OTHERS})
    assert read(tmp_path, pages, name="a.jsonl") == ["a b", "c d", None, "e f"]


def test_a_bad_byte_costs_only_its_post(tmp_path):
    assert read(tmp_path, b'{"posts": [{"body": "a"}, {"body": "\xff"}, {"body": "\\ud83c"}]}') == ["a", None, "\ufffd"]


@pytest.mark.parametrize("start", ["window.YTD.posts.part0 = ", "\ufeffconst posts ="])
def test_json_may_be_assigned_to_a_variable(tmp_path, start):
    assert read(tmp_path, f"{start}{json.dumps(POSTS)};\n".encode(), name="a.js") == ["a b", "c d"]


@pytest.mark.usefixtures("small_windows")
def test_a_large_object_is_searched_to_its_end(tmp_path):
    document = {"users": [{"name": "A user"}] * 50, "posts": POSTS * 50, "about": {"name": "A room"}}
    assert read(tmp_path, document, indent=1) == read(tmp_path, document, "body", indent=1) == ["a b", "c d"] * 50
    with pytest.raises(HatesiftError, match=r"posts\.\*\.body, comments\.\*\.body"):
        read(tmp_path, document | {"comments": OTHERS}, indent=1)
    with pytest.raises(HatesiftError, match="broken at record 101"):
        read(tmp_path, json.dumps(document, indent=1).encode()[:-20])


@given(st.lists(st.lists(st.text('a "\\[]{},:;é', max_size=5), max_size=6), min_size=1, max_size=6))
def test_where_the_window_falls_changes_nothing(tmp_path_factory, rooms):
    document = {"rooms": [{"posts": [{"body": text} for text in texts]} for texts in rooms]}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pieces, "_WINDOW_CHARACTERS", 80)
        found = read(tmp_path_factory.getbasetemp(), document, "rooms.*.posts.*.body", indent=1)
    assert list(filter(None, found)) == [text for texts in rooms for text in texts if text]
