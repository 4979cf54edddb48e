"""Whatever a record holds, it costs only itself."""

import json

import pytest

from hatesift_files.records import BadRecordError
from hatesift_files.rows import InputFile
from hatesift_stream.events.posts import DeadLetter, Post
from hatesift_stream.sources import plain
from hatesift_stream.sources.reader import Reader
from hatesift_stream.sources.routing import route_input
from tests.payloads import DEEP, commit, frame, jetstream_v1, jetstream_v2, nested, status, tweet_v1, tweet_v2

PLAIN = {"id": "1", "text": "Kites", "author": "7", "created_at": 1801386000, "followers": 3, "lang": "en", "op": "add"}
SHAPES = [PLAIN, tweet_v1(), tweet_v2(), jetstream_v1(5, commit()), jetstream_v2(5, commit()), status(), frame("1")]


def read(record):
    return Reader().record(nested(record), "posts", 0, 0)


def with_each_value_deep(value):
    yield DEEP
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from (value | {key: changed} for changed in with_each_value_deep(inner))
    elif isinstance(value, list):
        yield from ([changed, *value[1:]] for changed in with_each_value_deep(value[0]))


def test_a_nested_detail_is_left_out_where_details_may_be():
    assert read({"id": "1", "text": "Kites", "followers": DEEP}) == Post("1", "Kites")
    assert read(jetstream_v1(5, commit(createdAt=DEEP))).text == "Kites"
    assert read({"id": "1", "text": "Kites", "created_at": DEEP}) == Post("1", "Kites")


@pytest.mark.parametrize("shape", SHAPES)
def test_no_nested_value_stops_the_reader_or_the_way_to_the_topic(shape):
    for record in with_each_value_deep(shape):
        item = read(record)
        if isinstance(item, DeadLetter):
            assert "raise" not in item.reason
        elif item is not None:
            assert Reader().record(route_input(item).value, "posts", 0, 0) == item


def test_a_count_that_is_a_chain_of_accents_is_not_normalised(monkeypatch):
    monkeypatch.delattr("hatesift_files.records.unicodedata")
    assert read({"id": "1", "text": "Kites", "followers": "\u0301\u0316" * 50_000}) == Post("1", "Kites")


def test_whatever_a_reader_raises_costs_one_record_and_quotes_no_text(monkeypatch, tmp_path):
    def fragile(fields, place):
        return Post("1", {"Kites": "Kites"}[fields["text"]])

    monkeypatch.setattr(plain, "read", fragile)
    reason = "the record makes the reader raise KeyError"
    path = tmp_path / "posts.jsonl"
    path.write_text("\n".join(json.dumps({"text": text}) for text in ("Kites", "secret", "Kites")))

    before, letter, after = Reader().file(InputFile(path))
    assert (before.text, letter.reason, after.text) == ("Kites", reason, "Kites")
    assert read({"text": "secret"}).reason == reason
    with pytest.raises(BadRecordError, match=reason):
        Reader().payload({"text": "secret"}, "1")
