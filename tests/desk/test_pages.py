import asyncio
import re
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st
from selectolax.lexbor import LexborHTMLParser
from sqlalchemy.exc import TimeoutError as PoolTimeoutError

from hatesift_stream.db.database import using_database
from hatesift_stream.db.keys import author_key, post_key
from hatesift_stream.desk import access, sign_in
from hatesift_stream.desk.app import PAGES
from hatesift_stream.desk.charts import Chart, Series
from hatesift_stream.desk.words import PASSAGE_WORDS, highlight
from hatesift_stream.events.routing import Topic
from hatesift_stream.review import moderators
from hatesift_stream.scoring.batcher import OverloadedError
from tests.desk.making import Store, alert, author_alert, score_by_words
from tests.desk.serving import Visitor, mounted, visitor

ROUTES = [
    (method, "/desk" + re.sub(r"{\w+}", "1", re.sub(r"{event}|{\w+_key}", "a" * 32, route.path)))
    for pages in PAGES
    for route in pages.router.routes
    for method in route.methods
]
HOSTILE = """"'><script>alert(1)</script><img src=x onerror=alert(1)>{{7*7}}"""


def test_every_page_needs_a_sign_in(sqlite_store):
    sqlite_store.take(alert(1))
    stranger = Visitor(mounted(sqlite_store))
    for method, path in ROUTES:
        answer = stranger.get(path) if method == "GET" else stranger.submit(path.removeprefix("/desk"))
        assert answer.url.path == "/desk/sign-in", path
    assert stranger.submit("/sign-in", token="hsm_guess").status_code == 403


def test_every_form_needs_its_own_sessions_token_and_origin(sqlite_store):
    ana, bo = visitor(sqlite_store, lead=True), visitor(sqlite_store, "bo")
    mine, theirs = (each.page("/").css_first("[name=csrf]").attributes["value"] for each in (ana, bo))
    entrances = [f"/desk{route.path}" for route in sign_in.router.routes if "POST" in route.methods]
    for path in [path for method, path in ROUTES if method == "POST"] + entrances:
        assert ana.post(path).status_code == 403
        assert ana.post(path, data={"csrf": theirs}).status_code == 403
        assert ana.post(path, data={"csrf": mine}, headers={"sec-fetch-site": "same-site"}).status_code == 403


def test_only_a_lead_manages_people_and_sees_their_verdicts(sqlite_store):
    sqlite_store.take(alert(1))
    sqlite_store.judge(bo := sqlite_store.hire("bo"), "hate")
    ana = visitor(sqlite_store)
    for path in ("/team", "/audit", "/report", "/privacy", "/receipts/1"):
        ana.page(path, 403)
    for path in (
        "/team",
        "/team/revoke",
        "/team/training",
        "/team/role",
        "/team/token",
        "/verdicts/1/overturn",
        "/guidelines",
        "/privacy",
        "/privacy/erase",
        "/privacy/export",
        "/models/promote",
        "/models/rollback",
    ):
        assert ana.submit(path, name="bo", label="normal").status_code == 403
    assert "No verdicts yet" in ana.words(f"/verdicts?by={bo.id}")
    assert "vermin" in visitor(sqlite_store, "lee", lead=True).words(f"/verdicts?by={bo.id}")


def test_a_lead_sees_all_that_the_moderator_saw(sqlite_store):
    sqlite_store.take(alert(1, "lovely " * 1000 + "vermin", url="https://example.org/1", reply_to="77"))
    sqlite_store.judge(sqlite_store.hire("bo"), "hate")
    words = visitor(sqlite_store, lead=True).words("/verdicts")
    assert all(part in words for part in ("lovely vermin", "author-1", "Open the post"))


def test_secrets_are_stored_hashed_and_revoking_ends_them(store):
    token, ana = moderators.add(store.engine, "ana"), Visitor(mounted(store))
    ana.submit("/sign-in", token=token)
    assert ana.get("/desk/").url.path == "/desk/"
    assert not any(store.holds(secret) for secret in (token, *ana.cookies.values()))
    moderators.revoke(store.engine, "ana")
    assert ana.get("/desk/").url.path == "/desk/sign-in"
    moderators.add(store.engine, "ana")
    assert ana.submit("/sign-in", token=token).status_code == 403


def test_a_link_works_once_and_a_session_ends(store, monkeypatch):
    replaced, link = (access.one_time_link(store.engine, "lee") for _ in range(2))
    first, second = Visitor(mounted(store)), Visitor(mounted(store))
    assert access.signed_in(store.engine, link.rpartition("/")[2]) is None
    assert [first.get(replaced).status_code, first.get(link).status_code, second.get(link).status_code] == [
        403,
        200,
        403,
    ]
    assert "Team" in first.words("/team")
    assert moderators.count(store.engine) == 0
    first.submit("/sign-out")
    assert first.get("/desk/").url.path == "/desk/sign-in"
    monkeypatch.setattr(access, "SESSION_SECONDS", -1)
    assert first.submit("/sign-in", token=moderators.add(store.engine, "lee")).url.path == "/desk/sign-in"


def test_the_cookie_is_secure_behind_https_and_named_by_port(sqlite_store):
    def cookie(base):
        return Visitor(mounted(sqlite_store), base_url=base).get("/desk/sign-in").headers["set-cookie"]

    one, other = cookie("http://127.0.0.1:1"), cookie("http://127.0.0.1:2")
    assert one.partition("=")[0] != other.partition("=")[0]
    assert one.endswith("; HttpOnly; Path=/desk; SameSite=lax")
    sqlite_store.settings = sqlite_store.settings.model_copy(update={"public_url": "https://desk.example"})
    assert cookie("http://127.0.0.1:1").endswith("; Secure")


def test_what_users_wrote_stays_text_on_every_page(store):
    fields = dict.fromkeys(("author", "lang", "source", "model", "label", "community", "rule", "reply_to"), HOSTILE)
    alerts = [
        alert(f"{HOSTILE}{n}", f"{HOSTILE} {n}", url="javascript:a", targets=[HOSTILE], **fields) for n in range(13)
    ]
    store.take(*alerts, alerts[-1] | {"reason": "report", "report": {"reporter": HOSTILE, "reason": HOSTILE}})
    store.take(author_alert(HOSTILE, [HOSTILE], priority=0), topic=Topic.AUTHOR)
    moved = {"signals": [HOSTILE], "aspect": HOSTILE, "words": [HOSTILE], "ids": [HOSTILE]}
    store.take({"event_id": "w", "alarm": True, "signals": {HOSTILE: 2}, "moved": moved}, topic=Topic.DRIFT)
    lead = visitor(store, HOSTILE[:40], lead=True)
    answers = [lead.judge("hate", reason=HOSTILE), lead.submit("/try", text=f"</textarea>{HOSTILE} vermin")]
    answers += [lead.submit("/team", name=HOSTILE[:41]), lead.submit("/team/revoke", name=HOSTILE[:42])]
    answers += [lead.submit("/privacy", name=HOSTILE), lead.submit("/guidelines", guidelines=HOSTILE, presets=HOSTILE)]
    paths = [
        "/",
        "/verdicts",
        "/models",
        "/items/1",
        "/items/1/bulk",
        "/items/2",
        "/search?q=script",
        "/audit",
        "/report",
    ]
    paths += [f"/posts/{post_key(HOSTILE, HOSTILE + '12')}", f"/authors/{author_key(HOSTILE, HOSTILE)}"]
    answers += [lead.get(f"/desk{path}") for path in paths]
    for answer in answers:
        page = LexborHTMLParser(answer.text)
        assert "<script>alert(1)" in page.css_first("main").text()
        assert not page.css("body script, main img, style, [style], [onerror], [href^=javascript]")
        assert answer.headers["content-security-policy"].startswith("default-src 'none'; script-src 'self';")
        assert answer.headers["cache-control"] == "no-store"


def test_bad_requests_get_a_page_that_says_why(store):
    store.take(alert(1))
    ana = visitor(store)
    assert ana.judge("splendid").status_code == 400
    assert ana.judge("hate", reason="x" * 501).status_code == 400
    assert ana.submit("/items/1/verdict", label="hate").status_code == 400
    assert ana.submit("/items/1/verdict", label="hate", post="\0").status_code == 409
    assert ana.submit("/items/1/bulk", label="hate", extent="all").status_code == 400
    assert ana.submit("/items/1/hand-over").status_code == 400
    assert ana.submit("/undo", action="\0").status_code == 409
    assert [ana.submit("/try", text="x" * size).status_code for size in (100_001, 2_000_000)] == [413, 413]
    for path, status in {
        "/items/9": 409,
        f"/items/{2**64}": 400,
        "/?lang=%00": 400,
        "/nowhere": 404,
        "/posts/1": 400,
    }.items():
        assert ana.page(path, status).css_first("[role=alert]").text()
    assert (store.ids(moderators.everyone(store.engine)[0]), store.published()) == (["1"], [])


def test_a_second_review_looks_like_a_first(sqlite_store):
    sqlite_store.settings = sqlite_store.settings.model_copy(update={"second_review": 1})
    sqlite_store.take(alert(1))
    ana, bo = visitor(sqlite_store), visitor(sqlite_store, "bo")
    first = (bo.words("/"), bo.words("/items/1"))
    ana.judge("normal", reason="irony")
    assert (bo.words("/"), bo.words("/items/2")) == first


def test_the_desk_asks_for_patience_when_every_connection_is_busy(sqlite_store):
    ana = visitor(sqlite_store)
    with patch.object(sqlite_store.engine, "connect", side_effect=PoolTimeoutError):
        assert "database does not answer" in ana.page("/", 503).text()


def test_a_busy_model_does_not_stop_verdicts(sqlite_store):
    async def busy(texts):
        raise OverloadedError

    sqlite_store.take(alert(1))
    ana = visitor(sqlite_store, score=busy)
    assert (ana.submit("/try", text="hello").status_code, ana.judge("hate").status_code) == (503, 200)


@pytest.mark.services
def test_the_desk_says_when_the_database_is_down(postgres_settings, postgres_server):
    with using_database(postgres_settings) as engine:
        ana = visitor(Store(engine, postgres_settings))
        postgres_server.stop()
        try:
            assert "database does not answer" in ana.page("/", 503).text()
        finally:
            postgres_server.start()
        assert "0 waiting" in ana.words("/")


async def test_the_words_that_drive_a_score_are_marked():
    assert await highlight("they are  vermin", score_by_words) == [("they are  ", 0), ("vermin", 3)]
    assert await highlight("the garden is lovely", score_by_words) == [("the garden is lovely", 0)]
    assert await highlight("zorbs came to dinner", score_by_words) == [("zorbs came to dinner", 0)]


@pytest.mark.parametrize("text", ["They are vermin. " * 3, "They are vermin. Such verminous lives. More vermins!"])
async def test_a_repeat_does_not_hide_the_marks(text):
    assert ("vermin.", 3) in await highlight(text, score_by_words)


async def test_a_long_text_is_read_about_once():
    read = []

    async def counting(texts):
        read.extend(texts)
        return await score_by_words(texts)

    pieces = await highlight("lovely " * 9000 + "vermin" + " lovely" * 5000, counting)
    assert [piece for piece in pieces if piece[1]] == [("vermin", 3)]
    assert sum(len(text.split()) for text in read) < 14_000 * 1.4 + PASSAGE_WORDS**2


@given(st.lists(st.sampled_from(["vermin", "zorbs", " ", "\n"]) | st.text(), max_size=90).map("".join))
def test_the_pieces_join_up_to_the_text(text):
    assert "".join(words for words, _ in asyncio.run(highlight(text, score_by_words))) == text


def test_bars_stack_and_lines_break_at_gaps():
    series = [Series("a", "hate", [1, None, 1, 2]), Series("b", "normal", [2, None, None, None])]
    assert dict(Chart("", "wxyz", series, bars=True).paths())["normal"] == "M2.50 75.00v-50.00h20.00v50.00z"
    assert dict(Chart("", "wxyz", series).paths())["hate"] == "M12.50 50.00h0M62.50 50.00h0L87.50 0.00"
