"""Invented exports in the shapes that six platforms give their users."""

import json
import shlex

import pytest

from hatesift_files import extras
from hatesift_files.errors import HatesiftError
from hatesift_files.rows import InputFile
from hatesift_stream.events.posts import Deletion, Post
from hatesift_stream.scoring.files import check_name
from hatesift_stream.settings import Settings
from hatesift_stream.sources.reader import Reader
from tests import payloads

TIME = "2027-01-31T09:00:00Z"
SECONDS = 1801386000
KITES = Post("11", "Kites fly", "7", TIME)

COMMENT = {"id": "11", "body": "Kites fly", "author": "7", "created_utc": float(SECONDS), "subreddit": "sky"}
TELEGRAM = {
    "name": "Kite club",
    "id": 4,
    "messages": [
        {
            "id": 11,
            "date": "2027-01-31T10:00:00",
            "date_unixtime": str(SECONDS),
            "from": "Ana Quill",
            "from_id": "7",
            "text": ["Kites ", {"type": "bold", "text": "fly"}],
            "text_entities": [{"type": "plain", "text": "Kites "}, {"type": "bold", "text": "fly"}],
        }
    ],
}
DISCORD = {"id": "11", "timestamp": TIME, "content": "Kites fly", "author": {"id": "7", "name": "quill"}, "embeds": []}
SNIPPET = {"textDisplay": "Kites", "textOriginal": "Kites fly", "authorChannelId": {"value": "7"}, "publishedAt": TIME}
THREAD = {"kind": "youtube#commentThread", "id": "11", "snippet": {"topLevelComment": {"snippet": SNIPPET}}}
TWEET = {"id_str": "11", "full_text": "Kites fly", "created_at": "Sun Jan 31 09:00:00 +0000 2027"}
NOTE = {"id": "11", "content": "Kites fly", "attributedTo": "7", "published": TIME, "replies": {"items": []}}

EXPORTS = {
    "reddit.jsonl": (COMMENT, KITES),
    "reddit_deleted.jsonl": (COMMENT | {"author": "[deleted]"}, Post("11", "Kites fly", None, TIME)),
    "reddit_listing.json": ({"kind": "Listing", "data": {"children": [{"kind": "t1", "data": COMMENT}]}}, KITES),
    "telegram.json": (TELEGRAM, KITES),
    "telegram_account.json": ({"about": "Your data", "chats": {"list": [TELEGRAM]}}, KITES),
    "discord.json": ({"channel": {"id": "4", "topic": "All about kites"}, "messages": [DISCORD]}, KITES),
    "discord.csv": (f"ID,AuthorID,Timestamp,Contents\n11,7,{TIME},Kites fly\n", KITES),
    "youtube.json": ({"kind": "youtube#commentThreadListResponse", "items": [THREAD]}, KITES),
    "youtube_video.json": (
        {"id": "v", "title": "A day out", "comments": [{"id": "11", "text": "Kites fly", "author_id": "7"}]},
        Post("11", "Kites fly", "7"),
    ),
    "tweets.js": (f"window.YTD.tweets.part0 = {json.dumps([{'tweet': TWEET}])}", Post("11", "Kites fly", None, TIME)),
    "x_page.json": ({"data": [{"id": "11", "text": "Kites fly", "author_id": "7", "created_at": TIME}]}, KITES),
    "outbox.json": ({"id": "outbox.json", "orderedItems": [{"id": "11/activity", "object": NOTE}]}, KITES),
}


def read(folder, name, content, text_column=None, reader=None):
    (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return list((reader or Reader()).file(InputFile(folder / name, text_column=text_column)))


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_is_read_as_it_is(tmp_path, name):
    content, post = EXPORTS[name]
    assert read(tmp_path, name, content) == [post]


@pytest.mark.parametrize("title", ["A kite", "A kite that flies very well"])
def test_an_export_with_two_texts_takes_one_option(tmp_path, title):
    submission = {"id": "11", "title": title, "selftext": "It is red", "url": "https://example.org/a"}
    with pytest.raises(HatesiftError, match="selftext") as caught:
        read(tmp_path, "a.jsonl", submission)
    assert read(tmp_path, "a.jsonl", submission, shlex.split(str(caught.value))[-1])[0].text == f"{title}\nIt is red"


def test_an_entry_without_a_text_is_an_empty_post(tmp_path):
    outbox = {"orderedItems": [{"id": "10", "type": "Announce", "object": "https://example.org/1"}, {"object": NOTE}]}
    assert read(tmp_path, "a.json", outbox) == [Post("10", ""), KITES]


@pytest.mark.parametrize("payload", [payloads.status(), payloads.tweet_v1(), payloads.tweet_v2()])
def test_a_feeds_payloads_are_read_as_such_inside_an_object_too(tmp_path, payload):
    expected = [Reader().payload(payload, "")]
    assert read(tmp_path, "a.json", payload) == read(tmp_path, "a.json", {"statuses": [payload]}) == expected


def test_a_mapping_reaches_into_an_object_and_into_a_table(tmp_path):
    reader = Reader({"id": "ref", "text": ["title", "said"], "op": "event"}, delete_values=["gone"])
    records = [{"ref": 1, "title": "Kites", "said": "fly"}, {"ref": 2, "event": "gone"}]
    expected = [Post("1", "Kites\nfly"), Deletion("2")]
    assert read(tmp_path, "a.json", records, reader=reader) == expected
    assert read(tmp_path, "a.json", {"events": records}, reader=reader) == expected
    assert read(tmp_path, "a.csv", "Ref,Title,Said,Event\n1.0,Kites,fly,\n2.0,,,gone\n", reader=reader) == expected


@pytest.mark.parametrize(
    ("name", "content"), [("a.jsonl", ""), ("a.json", "[]"), ("a.csv", "id,text\n"), ("a.txt", "\n")]
)
def test_an_empty_file_says_so(tmp_path, caplog, name, content):
    assert read(tmp_path, name, content) == []
    assert caplog.messages == [f"{name} holds no posts."]


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda _: None)
    with pytest.raises(HatesiftError, match="parquet extra"):
        read(tmp_path, "a.parquet", "")
    with pytest.raises(HatesiftError, match="parquet extra"):
        check_name(tmp_path / "scores.pq")
    with pytest.raises(HatesiftError, match="schemas extra"):
        Reader.of(Settings.load(schema_registry="https://registry.example"))
