"""A moderator's day and a lead's, in headless Chromium, with two people at once."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from hatesift_stream.db.database import writing
from hatesift_stream.db.schema import sessions
from hatesift_stream.desk.access import one_time_link
from hatesift_stream.review import labels, moderators
from tests.desk.making import alert
from tests.desk.serving import mounted, serving

pytestmark = pytest.mark.services
expect.set_options(timeout=30_000)


@pytest.fixture
def tabs(sqlite_store):
    """Opens a tab with cookies of its own. No script may fail, and none may breach the security policy."""
    errors = []
    sqlite_store.settings = sqlite_store.settings.changed(second_review=0)

    def note(message):
        if message.type == "error" and "Failed to load resource" not in message.text:  # the tests cause refusals
            errors.append(message.text)

    with serving(mounted(sqlite_store)) as address, sync_playwright() as playwright:
        flags = ["--no-sandbox", "--disable-background-networking"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)

        def open_tab(path, **options):
            page = browser.new_context(base_url=address, **options).new_page()
            page.clock.set_fixed_time(1000)  # so that only `read` lets the time for reading pass
            page.on("pageerror", errors.append)
            page.on("console", note)
            page.goto(path)
            return page

        yield open_tab
        browser.close()
    assert errors == []


def read(page):
    page.clock.set_fixed_time(page.evaluate("Date.now()") / 1000 + 2)


def press(page, key):
    """A key that leads to another page."""
    with page.expect_navigation():
        page.keyboard.press(key)


def click(page, role, name):
    with page.expect_navigation():
        page.get_by_role(role, name=name, exact=True).first.click()


def sign_in(page, token):
    page.get_by_label("Your token").fill(token)
    press(page, "Enter")
    return page


def saved(store):
    return [(event["id"], event["label"], event["reason"]) for event in store.published()]


def test_a_moderator_works_the_queue_by_keyboard(sqlite_store, tabs):
    store = sqlite_store
    page = sign_in(tabs("/desk/"), moderators.add(store.engine, "ana"))
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    replies = [alert(n, reply_to="p", priority=0.7 - n / 100) for n in range(3, 15)]
    store.take(alert(1, "<b>they</b> are vermin", priority=0.9), alert(2, priority=0.8), *replies)
    expect(page.locator(".entry")).to_have_count(3)

    press(page, "Enter")
    text = page.locator(".text")
    expect(text).not_to_have_css("filter", "none")
    page.keyboard.type("nn")  # the first shows the text, and the second comes too soon
    expect(text.locator("mark")).to_have_text("vermin")
    expect(text).to_have_text("<b>they</b> are vermin")
    assert saved(store) == []

    read(page)
    press(page, "n")
    page.keyboard.press("n")  # a second press, before the next text can have been read
    expect(page.get_by_role("status")).to_have_text("You marked post 1 as normal.")
    press(page, "u")
    page.keyboard.type("ehostile\n")
    read(page)
    with page.expect_navigation():
        page.locator("body").dispatch_event("keydown", {"key": "р", "code": "KeyH"})  # a Cyrillic layout
    assert saved(store) == [("1", "normal", None), ("1", None, None), ("1", "hate", "hostile")]

    press(page, "s")
    expect(page.locator("h1")).to_contain_text("A pile-on of 12 posts")
    read(page)
    page.keyboard.type("lnotjjjjj")
    expect(page.locator(".current")).to_be_in_viewport()
    page.keyboard.type("kkkkkkkk")
    page.keyboard.press("Shift+H")
    page.keyboard.press("l")
    expect(page.locator("#save")).to_contain_text("9 of 10")
    press(page, "Enter")
    events = store.published()
    assert [(event["id"], event["label"]) for event in events[:3]] == [
        ("4", "normal"),
        ("5", "offensive"),
        ("6", "hate"),
    ]
    assert (len(events), events[2]["abuse"]) == (9, ["threat"])
    expect(page.locator("h1")).to_contain_text("A pile-on of 3 posts")


def test_an_open_item_tells_what_happens_to_it_and_keeps_what_was_typed(sqlite_store, tabs):
    store = sqlite_store
    store.take(alert(1, "private words", reply_to="p"), alert(2, reply_to="p"), alert(3, priority=0.1))
    token = moderators.add(store.engine, "ana")
    ana = sign_in(tabs("/desk/"), token)
    bo = sign_in(tabs("/desk/"), moderators.add(store.engine, "bo"))
    bo.keyboard.press("j")
    press(ana, "Enter")
    expect(bo.locator("#item-2")).to_be_focused()

    press(ana, "q")
    expect(bo.locator(".entry")).to_have_count(2)
    ana.go_back()
    expect(bo.locator(".entry")).to_have_count(1)

    ana.keyboard.type("remy own words\n")
    store.delete("1")
    expect(ana.get_by_text("was deleted while you had it open")).to_be_visible()
    assert "private words" not in ana.content()
    ana.get_by_label("Hate", exact=True).check()

    ana.context.set_offline(True)
    ana.locator("#save").click()
    expect(ana.locator(".verdict .failure")).to_contain_text("may not have been saved")
    ana.context.set_offline(False)
    with writing(store.engine) as connection:
        connection.execute(sessions.delete().where(sessions.c.moderator == store.named("ana").id))
    ana.locator("#save").click()
    expect(ana.locator(".verdict .failure")).to_contain_text("Not saved. Your session has ended.")

    other_tab = ana.context.new_page()
    other_tab.goto("/desk/")
    sign_in(other_tab, token).close()
    expect(ana.get_by_label("Reason", exact=True)).to_have_value("my own words")
    with ana.expect_navigation():
        ana.locator("#save").click()
    # Her reason may quote the post that was deleted, so it is not stored.
    assert saved(store) == [("2", "hate", None)]


def test_a_lead_hires_overturns_and_revokes(sqlite_store, tabs):
    store = sqlite_store
    store.take(alert(1, priority=0.9), alert(2, "vermin " * 2000, lang="de"))
    lead = tabs(one_time_link(store.engine, "lee"))
    click(lead, "link", "Team")
    lead.get_by_label("New moderator").fill("ana")
    click(lead, "button", "Add")
    ana = sign_in(tabs("/desk/", viewport={"width": 360, "height": 700}), lead.locator(".token code").inner_text())

    ana.locator("[name=lang]").select_option("de")
    with ana.expect_navigation():
        ana.get_by_role("button", name="Start reviewing").click()
    expect(ana.locator(".byline")).to_contain_text("post 2")
    expect(ana.locator("button.hate")).to_be_in_viewport()
    ana.keyboard.press("r")
    read(ana)
    press(ana, "h")
    for name in ("Queue", "Search", "Verdicts", "Overview", "Models", "Guidelines", "Try"):
        click(ana, "link", name)
        assert ana.locator("html").evaluate("page => page.scrollWidth") <= 360
    ana.keyboard.type("they are vermin")
    ana.keyboard.press("Control+Enter")
    expect(ana.locator(".text mark")).to_have_text("vermin")

    click(lead, "link", "Verdicts")
    lead.get_by_text("Uphold, overturn").click()
    click(lead, "button", "Offensive")
    expect(lead.get_by_role("status")).to_contain_text("Overturned")
    assert [(label.id, label.label) for label in labels.training_labels(store.engine)] == [("2", "offensive")]
    click(lead, "link", "Team")
    lead.once("dialog", lambda dialog: dialog.accept())
    click(lead, "button", "Revoke")
    click(ana, "link", "Queue")
    expect(ana.locator("h1")).to_have_text("Sign in")
