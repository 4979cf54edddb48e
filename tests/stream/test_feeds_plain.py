import json
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hatesift_files.records import BadRecordError
from hatesift_files.rows import InputFile
from hatesift_models.errors import HatesiftError
from hatesift_stream.events.posts import Deletion, Post
from hatesift_stream.events.times import iso, read_time
from hatesift_stream.settings import Settings
from hatesift_stream.sources.marked import encode
from hatesift_stream.sources.plain import warn_once
from hatesift_stream.sources.reader import Reader
from tests import payloads

OWN = Reader({"id": "post.key", "text": "post.parts.1", "author": "author.name", "op": "kind"}, ["room.id", "lang"])


def read(fields, reader=None):
    return (reader or Reader()).record(json.dumps(fields).encode(), "posts", 2, 7)


@pytest.mark.parametrize("number", [0, 2**53 + 1, 2**70 + 1])
def test_a_numeric_id_keeps_every_digit(number):
    assert read({"id": number, "text": ""}).id == read({"author": number, "text": ""}).author == str(number)


def test_a_missing_id_is_the_records_place():
    assert read({"text": "hello"}) == Post("posts:2:7", "hello")


@pytest.mark.parametrize(
    "time",
    [
        "2027-01-31T09:00:00Z",
        "2027-01-31 10:00:00+01:00",
        "2027-01-31T09:00:00.000Z",
        "2027-01-31T09:00:Z\0Z",
        "2027/01/31 09:00",
        "31.01.2027 09:00",
        "1/31/2027 9:00 AM",
        "Sun Jan 31 09:00:00 +0000 2027",
        "Sun Jan 31 2027 11:00:00 GMT+0200 (Eastern European Time)",
        "20270131090000",
        1801386000,
        "1801386000000",
    ],
)
def test_times_become_utc(time):
    assert read({"text": "", "created_at": time}).created_at == "2027-01-31T09:00:00Z"


@pytest.mark.parametrize("count", [12345, 12345.0, "12345", "12,345", "12.345", "12 345"])
def test_counts_as_people_write_them(count):
    assert read({"text": "", "followers": count}).followers == 12345
    assert read({"text": "", "followers": "1.2K"}).followers is None


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({}, "no text"),
        ({"text": 5}, "text is not a string"),
        ({"text": None}, "text is not a string"),
        ({"text": "a" * 100_001}, "100,000 characters"),
        ({"text": "", "id": True}, "id is not"),
        ({"text": "", "id": 1.8e18}, "id is not"),
        ({"text": "", "id": "a" * 3000}, "id is longer"),
        ({"op": "delete"}, "needs an id"),
        ({"op": "delete", "author": "77", "id": ""}, "needs an id"),
        ({"op": "delete", "author": "77", "post_id": "5"}, "needs an id"),
        ({"event": "login", "data": {"user": 5}, "errors": [], "error": "no"}, "there is no text field"),
        ({"text": "", "$hatesift": {"source": "elsewhere"}}, "not as Hatesift writes it"),
    ],
)
def test_a_wrong_record_is_a_dead_letter_with_its_reason_place_and_bytes(fields, reason):
    letter = read(fields)
    assert reason in letter.reason
    assert letter.place == {"topic": "posts", "partition": 2, "offset": 7}
    assert letter.raw == json.dumps(fields).encode()
    with pytest.raises(BadRecordError, match=reason):
        Reader().payload(fields, "1")


def test_a_tombstone_is_a_dead_letter_and_a_keep_alive_is_nothing():
    assert "tombstone" in Reader().record(None, "posts", 0, 0).reason
    assert Reader().record(b"\r\n", "posts", 0, 0) is None


@given(st.datetimes(), st.sampled_from(["seconds", "milliseconds", "microseconds"]))
def test_the_quick_reading_of_a_time_agrees_with_the_general_one(moment, precision):
    written = moment.isoformat(timespec=precision)
    assert read_time(written + "Z") == read_time(written + "+00:00") == iso(datetime.fromisoformat(written))
    assert read_time(read_time(written)) == read_time(written)


def test_a_deletion_names_a_post_or_only_an_author():
    assert read({"op": "delete", "id": 5, "author": 77, "why": "spam"}) == Deletion("5", "77")
    assert read({"op": "delete", "author": 77}) == read({"op": "delete", "author": 77}, OWN) == Deletion(None, "77")


@pytest.mark.parametrize(
    "others",
    [
        payloads.tweet_v2(),
        payloads.jetstream_v1(1, payloads.commit()),
        payloads.frame(payloads.status()),
        payloads.status(),
        {"user": {"id": 7}, "id_str": "5"},
        {"user": {"id_str": "7"}},
    ],
)
def test_a_plain_record_stays_plain_whatever_else_it_holds(others):
    post = read(others | {"id": "5", "text": "a &amp; b"})
    assert (post.id, post.text) == ("5", "a &amp; b")
    assert read(others | {"id": "5", "op": "delete"}) == Deletion("5")


def test_the_posts_topic_holds_the_plain_form_and_a_mark():
    written = json.loads(encode(Post("1", "Kites", "7", followers=0)))
    assert written == {"id": "1", "text": "Kites", "author": "7", "followers": 0, "$hatesift": {}}


def test_a_mapping_reads_a_platforms_own_json():
    record = {"post": {"key": 2**70 + 1, "parts": ["title", "Kites"]}, "author": {"name": "quill"}, "room": {"id": 4}}
    extra = {"room.id": 4, "lang": "en"}
    assert read(record | {"lang": "en"}, OWN) == Post(str(2**70 + 1), "Kites", "quill", lang="en", extra=extra)
    assert read(record | {"author": {}, "room": 1}, OWN) == Post(str(2**70 + 1), "Kites")
    assert read({"kind": "delete", "post": {"key": 5}}, OWN) == Deletion("5")
    assert "needs an id" in read({"kind": "delete", "author": {"name": "quill"}}, OWN).reason
    assert "text" in read({"post": {"parts": []}}, OWN).reason


def test_a_mapping_leaves_plain_and_native_records_readable():
    assert read({"id": 1, "text": "Kites", "author": "7"}, OWN) == Post("1", "Kites", "7")
    assert read(payloads.jetstream_v1(1, payloads.commit()), OWN).source == "bluesky"


def test_a_mapping_outranks_a_likeness_to_a_service():
    assert read({"data": {"id": 1, "text": "&amp;"}}, Reader({"text": "data.text"})) == Post("posts:2:7", "&amp;")


def test_fields_of_native_payloads_pass_through():
    reader = Reader.of(Settings(pass_through="matching_rules.0.tag, payload.account.acct"))
    assert read(payloads.tweet_v2(), reader).extra == {"matching_rules.0.tag": "sky"}
    assert read(payloads.frame(payloads.status()), reader).extra == {"payload.account.acct": "quill"}


@pytest.mark.parametrize("value", ["a" * 70_000, json.loads("[" * 253 + "]" * 253)], ids=["large", "deep"])
def test_a_value_that_no_event_could_carry_is_left_out(value):
    post = read({"text": "Kites", "room": value, "seat": 4}, Reader(pass_through=["room", "seat"]))
    assert (post.text, post.extra) == ("Kites", {"seat": 4})


@pytest.mark.parametrize(
    "bad",
    [
        *({"created_at": time} for time in ("01/02/2027", "9:30", "Jan 31 2027 9:00 XYZT", "2027-02-30T09:00:00Z")),
        *({field: [{}]} for field in ("author", "community", "created_at", "lang", "url", "reply_to", "op")),
        *({field: "a" * 3000} for field in ("author", "community", "created_at", "lang", "url", "reply_to", "op")),
        *({"author": nobody} for nobody in ({}, True, "[deleted]", "[removed]", "Deleted User")),
    ],
    ids=lambda bad: str(bad)[:40],
)
def test_a_bad_optional_field_is_left_out_and_the_post_is_kept(bad):
    assert read({"id": "1", "text": "Kites"} | bad) == Post("1", "Kites")


def test_a_field_that_is_left_out_is_logged_once(caplog):
    warn_once.cache_clear()
    for day in "23":
        read({"text": "Kites", "created_at": f"01/0{day}/2027"})
    assert caplog.text.count("created_at is ambiguous") == 1


def test_an_id_may_lie_in_an_object():
    post = read({"id": {"$oid": "5f"}, "text": "Kites", "author": {"id": 7, "name": "Quill"}})
    assert post == Post("5f", "Kites", "7")


FORUM = Reader(
    {"id": ["after.id", "before.id"], "text": ["title", "body", "media.*.alt"], "op": "event"},
    ["tags.*.name"],
    ["Removed", "true", "3"],
)


@pytest.mark.parametrize(
    ("record", "text"),
    [
        ({"title": "a", "body": "b", "media": [{"alt": "c"}, {"alt": None}, {}, {"alt": "d"}]}, "a\nb\nc\nd"),
        ({"title": "a", "body": None, "media": None}, "a"),
        ({"media": [{"alt": "c"}]}, "c"),
        ({"title": "", "body": ["so ", {"type": "bold", "text": "nice"}]}, "so nice"),
        ({"title": ""}, ""),
    ],
)
def test_the_text_is_joined_from_those_of_its_paths_that_are_there(record, text):
    assert read(record, FORUM).text == text


@pytest.mark.parametrize("event", ["delete", "deleted", "REMOVED", True, 3])
def test_a_deletion_may_have_the_platforms_own_value(event):
    assert read({"event": event, "after": None, "before": {"id": 5}, "body": "b"}, FORUM) == Deletion("5")


@pytest.mark.parametrize("event", ["undeleted", False, 1, None])
def test_any_other_value_is_a_post(event):
    record = {"event": event, "after": {"id": 5}, "body": "b", "tags": [{"name": "sky"}]}
    assert read(record, FORUM) == Post("5", "b", extra={"tags.*.name": ["sky"]})


def test_a_mapping_names_a_tables_columns(tmp_path):
    (path := tmp_path / "export.csv").write_text("Ref,What Was Said,user.name,Room No\n5,Kites,quill,4\n")
    reader = Reader({"id": "Ref", "text": "What Was Said", "author": "user.name"}, ["Room No"])
    assert list(reader.file(InputFile(path))) == [Post("5", "Kites", "quill", extra={"Room No": "4"})]
    assert [post.text for post in reader.file(InputFile(path, text_column="Room No"))] == ["4"]
    with pytest.raises(HatesiftError, match="no column"):
        Reader().file(InputFile(path))


def test_a_file_may_mix_shapes(tmp_path):
    records = [{"text": "Kites"}, payloads.tweet_v1(), {"limit": {"track": 3}}, {}]
    (path := tmp_path / "mixed.jsonl").write_text("\n".join(map(json.dumps, records)))
    plain, native, notice, broken = Reader().file(InputFile(path))
    assert (plain.id, native.id, notice) == ("mixed.jsonl:1", "11", None)
    assert broken.place == {"file": "mixed.jsonl", "line": 4}
