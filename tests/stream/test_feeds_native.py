import copy
import html
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import asdict, replace

from hatesift_models.errors import HatesiftError
from hatesift_stream.events.posts import PLAIN_FIELDS, DeadLetter, Deletion, Post
from hatesift_stream.settings.sources import SourceSettings
from hatesift_stream.sources.marked import encode
from hatesift_stream.sources.markup import visible_text
from hatesift_stream.sources.reader import Reader
from tests.payloads import DID, commit, frame, jetstream_v1, jetstream_v2, status, tweet_v1, tweet_v2

TIME, X_URL = "2027-01-31T09:00:00Z", "https://x.com/i/web/status/11"
AT = f"at://{DID}/app.bsky.feed.post/k11"
RETWEETED = [{"type": "retweeted", "id": "3"}]
LONG_V1 = tweet_v1(3, "Kites and…", truncated=True, extended_tweet={"full_text": "Kites and string"})
LONG_V2 = {"id": "3", "text": "Kites and…", "note_tweet": {"text": "Kites and string"}}
LONG_POST = {"id": "3", "text": "Kites and…", "note_post": {"text": "Kites and string"}}
QUOTING = '<p class="quote-inline">RE: <a href="https://social.example/3"><span>there</span></a></p><p>Kites</p>'

WHOLE = [
    (
        tweet_v1(text="a &amp; b &lt;3 &amp;lt;", in_reply_to_status_id_str="3"),
        Post("11", "a & b <3 &lt;", "7", TIME, "en", 310, 12, X_URL, "3", "x"),
    ),
    (
        tweet_v2(text="a &gt; b", referenced_tweets=[{"type": "replied_to", "id": "3"}]),
        Post("11", "a > b", "7", TIME, "en", 70, 12, X_URL, "3", "x"),
    ),
    *[
        (
            wrap(1, commit(text="a &amp; b", reply={"parent": {"uri": "at://3"}})),
            Post(
                AT,
                "a &amp; b",
                DID,
                TIME,
                "en",
                None,
                None,
                f"https://bsky.app/profile/{DID}/post/k11",
                "at://3",
                "bluesky",
            ),
        )
        for wrap in (jetstream_v1, jetstream_v2)
    ],
    *[
        (
            wrap(status(in_reply_to_id="3")),
            Post("11", "Kites", "7", TIME, "en", 310, 12, "https://social.example/11", "3", "mastodon"),
        )
        for wrap in (frame, lambda edit: frame(edit, "status.update"), dict)
    ],
    ({"delete": {"status": {"id": 1.8e18, "id_str": "11", "user_id_str": "7"}}}, Deletion("11", "7", source="x")),
    (
        {"data": {"delete": {"tweet": {"id": "11", "author_id": "7"}, "event_at": TIME}}},
        Deletion("11", "7", source="x"),
    ),
    ({"data": {"user_delete": {"user": {"id": "7"}, "event_at": TIME}}}, Deletion(None, "7", source="x")),
    (jetstream_v1(1, commit(operation="delete")), Deletion(AT, DID, source="bluesky")),
    (jetstream_v2(1, {"account": {"status": "deleted"}}, "account"), Deletion(None, DID, source="bluesky")),
    (
        {"did": DID, "time_us": 1, "kind": "account", "account": {"active": False, "status": "deleted"}},
        Deletion(None, DID, source="bluesky"),
    ),
    (frame("11", "delete"), Deletion("11", source="mastodon")),
]
PARTS = [
    (LONG_V1, {"text": "Kites and string", "incomplete": False}),
    (tweet_v1(text=None, full_text="Whole"), {"text": "Whole"}),
    (tweet_v1(text="Kites and…", truncated=True), {"incomplete": True}),
    (tweet_v1(text="RT @q: Ki…", retweeted_status=LONG_V1), {"id": "11", "text": "Kites and string", "original": "3"}),
    (tweet_v1(text="Mine", quoted_status=LONG_V1), {"text": "Mine", "original": None}),
    (tweet_v1(text="Bye \ud83c", lang="und"), {"text": "Bye \ufffd", "lang": None}),
    (
        tweet_v2(11, "RT @q: Ki…", {"tweets": [LONG_V2]}, referenced_tweets=RETWEETED),
        {"id": "11", "text": "Kites and string", "original": "3", "incomplete": False},
    ),
    (tweet_v2(11, "RT @q: Ki…", {"posts": [LONG_POST]}, referenced_posts=RETWEETED), {"text": "Kites and string"}),
    (tweet_v2(11, "RT @q: Ki…", referenced_tweets=RETWEETED), {"text": "RT @q: Ki…", "incomplete": True}),
    (tweet_v2(edit_history_tweet_ids=["9", "10", "11", "12"]), {"replaces": ("9", "10")}),
    (tweet_v2() | {"errors": [{"title": "Not Found Error"}]}, {"text": "Kites"}),
    (jetstream_v1(1, commit(operation="update", text="Edited")), {"id": AT, "text": "Edited"}),
    (jetstream_v1(1, commit(text="", embed={"images": [{"alt": ""}, {"alt": "A gull"}]})), {"text": "A gull"}),
    (jetstream_v1(1, commit(embed={"media": {"items": [{"alt": "A gull"}]}})), {"text": "Kites\nA gull"}),
    (jetstream_v1(1, commit(embed={"alt": "A film"})), {"text": "Kites\nA film"}),
    (jetstream_v1(1, commit(text="")), {"text": ""}),
    (
        jetstream_v1(1, commit(createdAt="soon", langs=["a" * 3000])),
        {"text": "Kites", "created_at": None, "lang": None},
    ),
    (
        frame(
            status(
                spoiler_text="Wind",
                poll={"options": [{"title": "Red"}]},
                media_attachments=[{"description": "A gull"}, {}],
            )
        ),
        {"text": "Wind\nKites\nRed\nA gull"},
    ),
    (
        frame(status(content="", language=None, reblog=status(3))),
        {"id": "11", "text": "Kites", "original": "3", "lang": "en"},
    ),
    (frame(status(content=QUOTING, quote={"state": "accepted"})), {"text": "Kites"}),
    (frame(status(content=QUOTING)), {"text": "RE: there\nKites"}),
    (frame(status(content="<p>Bye \ud83c</p>", url="javascript:alert(1)")), {"text": "Bye \ufffd", "url": None}),
]
NOTICES = [
    {"limit": {"track": 3}},
    {"errors": [{"title": "operational-disconnect"}]},
    {"title": "ConnectionException", "connection_issue": "TooManyConnections"},
    {"data": {"user_suspend": {"user": {"id": "7"}, "event_at": TIME}}},
    jetstream_v1(1, commit(operation="delete", collection="app.bsky.feed.like")),
    jetstream_v2(1, {"account": {"active": False, "status": "deactivated"}}, "account"),
    jetstream_v2(1, {}, "future"),
    {"did": DID, "time_us": 1, "kind": "future"},
    {"$type": "error", "error": "ConsumerTooSlow"},
    frame("?", "future.thing"),
    {"stream": ["user"], "event": "filters_changed"},
    {"error": "Unknown stream type", "status": 400},
]


def read(record, reader=None):
    return (reader or Reader()).record(json.dumps(record).encode(), "posts", 0, 0)


@pytest.mark.parametrize(("record", "item"), WHOLE)
def test_each_shape_gives_its_item(record, item):
    assert read(record) == item


@pytest.mark.parametrize(("record", "expected"), PARTS)
def test_what_is_taken_from_a_payload(record, expected):
    assert {field: getattr(read(record), field) for field in expected} == expected


@pytest.mark.parametrize("record", NOTICES)
def test_an_event_that_is_no_post_is_skipped(record):
    assert read(record) is None


@pytest.mark.parametrize(
    ("record", "reason"),
    [
        (frame('{"id":'), "broken JSON"),
        (frame(status(content=None)), "text is not a string"),
        (tweet_v2(id=None), "no id"),
        (jetstream_v1(1, commit(embed={"alt": "a" * 100_000})), "100,000 characters"),
    ],
)
def test_a_broken_post_in_a_known_envelope_is_a_dead_letter(record, reason):
    assert reason in read(record).reason


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        (
            '<a href="/t" title="a > b">#<span>kite</span></a> <span>https://</span><span>a.example</span>',
            "#kite https://a.example",
        ),
        ("<p>z<b>or</b>bs<BR/>fly</p><ul><li>a</li><li>b</li></ul><pre>c</pre>d", "zorbs\nfly\na\nb\nc\nd"),
        ("It&#39;s &lt;b&gt; &amp;amp; 1 < 2", "It's <b> &amp; 1 < 2"),
        ('a<span class="x quote-inline"><br/><span>RE:</span> link</span> b', "a b"),
        ("&#" + "9" * 5000 + ";", "\ufffd"),
    ],
)
def test_html_becomes_what_a_reader_sees(markup, text):
    assert visible_text(markup, has_quote=True) == text


@given(st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1))
def test_escaped_text_comes_back_unchanged(text):
    assert visible_text(f"<p>{html.escape(text)}</p>", has_quote=False) == text


@pytest.mark.parametrize(
    "piece", ["<div>", "<b c=1><p>", "<", "<a", '<a b="', "<a b ", "&#1", '<i class="quote-inlin ">']
)
def test_a_record_full_of_hostile_html_keeps_its_words(piece):
    assert visible_text(piece * (1_000_000 // len(piece)) + "<p>Kites", has_quote=True).endswith("Kites")


KEYS = st.sampled_from(
    [*Post.__struct_fields__, "op", "$hatesift", "data", "user", "event", "payload", "kind", "0", "id_str"]
)
LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.sampled_from(["delete", TIME, "x"])
VALUES = st.recursive(LEAVES, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=4)
PATHS = st.lists(KEYS, min_size=1, max_size=2).map(".".join)
READERS = st.just(Reader()) | st.builds(
    Reader, st.dictionaries(st.sampled_from([*PLAIN_FIELDS, "op"]), PATHS, max_size=3), st.lists(PATHS, max_size=3)
)
PLAIN = Post("1", "Kites", "7", TIME, "en", 1, 2, "u", "3", "x", True, {"a": 1}, "4", ("5",))
SEEDS = [record for record, _ in WHOLE + PARTS] + NOTICES + [asdict(PLAIN), json.loads(encode(PLAIN))] * 5


def slots(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from slots(value[key])


def check(item, other_reader):
    assert item is None or isinstance(item, Post | Deletion | DeadLetter)
    if isinstance(item, Post | Deletion):
        assert other_reader.record(encode(item), "other", 1, 1) == item


@pytest.mark.parametrize("seed", [*SEEDS[:-8], status(reblog=status(3), poll={"options": [{}]})])
def test_no_wrong_value_anywhere_in_a_payload_raises(seed):
    record = copy.deepcopy(seed)
    for holder, key in list(slots(record)):
        kept = holder[key]
        for holder[key] in (None, True, -1, 2**70, 0.5, "", "a" * 2048, "\ud83c", [], [[]], [{}], {}, {"id": []}):
            check(read(record), Reader())
        holder[key] = kept


@settings(max_examples=400)
@given(st.sampled_from(SEEDS), READERS, READERS, st.data())
def test_any_changed_payload_gives_an_item_that_any_reader_reads_back(seed, reader, other_reader, data):
    record = copy.deepcopy(seed)
    for holder, key in data.draw(st.lists(st.sampled_from(list(slots(record))), max_size=3)):
        holder[data.draw(st.just(key) | KEYS) if isinstance(holder, dict) else key] = data.draw(VALUES)
    check(read(record, reader), other_reader)


@given(st.binary(), READERS)
def test_any_bytes_give_an_item(value, reader):
    item = reader.record(value, "posts", 0, 0)
    check(item, reader)
    assert item or not value.strip()


CARD = {"title": "Headline", "description": "Summary"}


@pytest.mark.parametrize(
    "payload",
    [
        jetstream_v1(1, commit(embed={"external": CARD})),
        jetstream_v2(1, commit(embed={"record": {}, "media": {"external": CARD}})),
        status(card=CARD),
        tweet_v2(entities={"urls": [{"url": "https://t.co/a"}, CARD]}),
        tweet_v2(
            attachments={"media_keys": ["a", "b"]},
            includes={
                "media": [
                    {"media_key": key, "alt_text": alt}
                    for key, alt in zip("abc", [*CARD.values(), "Other"], strict=True)
                ]
            },
        ),
        tweet_v1(text="Kites", extended_entities={"media": [{"ext_alt_text": alt} for alt in CARD.values()]}),
    ],
)
def test_a_links_card_and_alt_texts_are_part_of_the_text(payload):
    assert Reader().payload(payload, "1").text == "Kites\nHeadline\nSummary"


def test_a_status_on_a_topic_is_given_the_instance_unless_it_may_be_from_another():
    reader = Reader.of(SourceSettings.checked(mastodon_instance="Social.example"))
    unnamed = Reader().payload(status(), "")
    others = [replace(unnamed, instance="other.example"), replace(unnamed, from_file=True), Post("1", "Kites")]
    values = [json.dumps(status()).encode(), *map(encode, others)]
    instances = [reader.record(value, "posts", 0, 0).instance for value in values]
    assert instances == ["social.example", "other.example", None, None]


def test_an_instance_is_a_host_and_not_an_address():
    with pytest.raises(HatesiftError, match="mastodon_instance"):
        SourceSettings.checked(mastodon_instance="https://social.example")
