"""Nobody is locked out, and nobody comes back or inherits a record by accident."""

import pytest
from selectolax.lexbor import LexborHTMLParser

from hatesift_models.errors import HatesiftError
from hatesift_stream.desk import access
from hatesift_stream.review import figures, history, moderators, verdicts
from hatesift_stream.review.errors import ConflictError
from hatesift_stream.review.verdicts import Opinion
from tests.desk.making import alert
from tests.desk.serving import Visitor, fields_of, mounted, visitor, words_of


def token_in(answer):
    return LexborHTMLParser(answer.text).css_first(".token code").text()


def test_the_first_lead_can_always_get_back_in(store):
    lee = Visitor(mounted(store))
    assert "Make your token" in words_of(lee.get(access.one_time_link(store.engine, "lee")))
    lee.submit("/team", name="ana")
    assert not moderators.has_lead(store.engine), "so `up` offers another link"

    first = token_in(lee.submit("/team", name="LEE"))
    assert (store.named("lee").lead, moderators.has_lead(store.engine)) == (True, True)
    second = token_in(lee.submit("/me"))
    assert "Team" in lee.words("/team")
    assert [lee.submit(path, name="Lee").status_code for path in ("/team/revoke", "/team/role")] == [400, 400]
    lee.submit("/sign-out")
    assert [lee.submit("/sign-in", token=token).status_code for token in (first, second)] == [403, 200]


def test_a_form_that_is_sent_again_does_not_bring_back_someone_revoked(store):
    lee = visitor(store, "lee", lead=True)
    form = fields_of(lee.open("/team"), "form.filters")
    lee.submit("/team", name="ana", **form)
    lee.submit("/team/revoke", name="ana")
    assert lee.submit("/team", name="ana", **form).status_code == 409
    assert [(person.name, person.revoked) for person in moderators.everyone(store.engine)] == [
        ("lee", False),
        ("ana", True),
    ]


def test_a_name_that_is_given_again_starts_a_fresh_record(store):
    store.take(alert(1))
    store.judge(store.hire("ana"), "hate")
    with pytest.raises(HatesiftError, match="ana has a token already"):
        store.hire("Ana")
    moderators.revoke(store.engine, "ANA")
    newcomer = store.hire("Ana")
    assert history.listed(store.engine, newcomer.id) == []
    assert history.listed(store.engine, None)[0].verdict.moderator == "ana (former 1)"


def test_a_preview_does_not_spend_a_link(sqlite_store):
    link = access.one_time_link(sqlite_store.engine, "lee")
    assert Visitor(mounted(sqlite_store)).head(link).status_code == 200
    without_cookies = Visitor(mounted(sqlite_store)).get(link, follow_redirects=False).headers["location"]
    assert "accepts cookies" in words_of(Visitor(mounted(sqlite_store)).get(without_cookies))
    assert Visitor(mounted(sqlite_store)).get(link).url.path == "/desk/"


@pytest.mark.parametrize("rulings", [["hate"], ["normal", "hate"]], ids=["upheld", "overturned and restored"])
def test_a_verdict_that_stands_in_the_end_marks_nobody(store, rulings):
    store.take(alert(1))
    store.judge(store.hire("ana"), "hate")
    lee = visitor(store, "lee", lead=True)
    for verdict, label in enumerate(rulings, 1):
        answer = lee.submit(f"/verdicts/{verdict}/overturn", label=label)
        assert f"The verdict on this post is now {label}" in words_of(answer)
    assert history.listed(store.engine, store.named("ana").id)[0].verdict.state == "upheld"
    assert "Upheld" in lee.words("/verdicts")
    assert {record.overturned for record in figures.records(store.engine, 0).values()} == {0}


def test_an_undo_cannot_remove_a_dispute(store):
    ana, bo, lee = store.hire("ana"), store.hire("bo"), store.hire("lee", lead=True)
    store.take(alert(1))
    action = store.judge(ana, "hate", second_review=1)
    store.judge(bo, "normal")
    with pytest.raises(ConflictError, match="only a lead"):
        verdicts.undo(store.engine, ana, action)
    ((disputed, _),) = history.listed(store.engine, None, disputed=True)
    verdicts.overturn(store.engine, lee, disputed.id, Opinion("hate"))
    assert history.listed(store.engine, None, disputed=True) == []


def test_the_audit_log_tells_who_did_what(store):
    lee = visitor(store, "lee", lead=True)
    store.take(alert(1))
    lee.judge("hate")
    lee.submit("/verdicts/1/overturn", label="normal", appeal="on")
    lee.submit("/team", name="ana")
    lee.submit("/team/role", name="ana", lead="yes")
    lee.submit("/team/revoke", name="ana")
    assert [" ".join(entry.text().split()) for entry in lee.page("/audit").css(".deed p")] == [
        "lee revoked ana.",
        "lee made ana a lead.",
        "lee added ana.",
        "lee overturned hate on 1 post to normal, on appeal.",
        "lee judged 1 post: hate.",
        "lee signed in.",
        "The command line added lee, as a lead.",
    ]
    assert len(lee.page("/audit?by=1&deed=added").css(".deed")) == 1
