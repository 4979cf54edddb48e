"""A moderator's day and a lead's, in headless Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from hatesift_stream.desk.access import one_time_link
from hatesift_stream.review import labels, moderators
from tests.desk.making import alert
from tests.desk.serving import mounted, serving

pytestmark = pytest.mark.services
expect.set_options(timeout=30_000)


@pytest.fixture
def tabs(sqlite_store):
    """Opens a tab with cookies of its own. No tab may log an error, such as a breach of the security policy."""
    errors = []
    sqlite_store.settings = sqlite_store.settings.model_copy(update={"second_review": 0})
    with serving(mounted(sqlite_store)) as address, sync_playwright() as playwright:
        flags = ["--no-sandbox", "--disable-background-networking"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)

        def open_tab(path, **options):
            page = browser.new_context(base_url=address, **options).new_page()
            page.on("pageerror", errors.append)
            page.on("console", lambda message: message.type == "error" and errors.append(message.text))
            page.goto(path)
            return page

        yield open_tab
        browser.close()
    assert errors == []


def press(page, key):
    """A key that leads to another page."""
    with page.expect_navigation():
        page.keyboard.press(key)


def click(page, role, name):
    with page.expect_navigation():
        page.get_by_role(role, name=name, exact=True).click()


def sign_in(page, token):
    page.get_by_label("Your token").fill(token)
    press(page, "Enter")
    return page


def test_a_moderator_works_the_queue_by_keyboard(sqlite_store, tabs):
    store = sqlite_store
    page = sign_in(tabs("/desk/"), moderators.add(store.engine, "ana"))
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    copies = [alert(n, "<b>they</b> are vermin", priority=0.9, url="https://example.org/1") for n in (1, 2)]
    store.take(*copies, alert(3, priority=0.8), alert(4, reply_to="p", priority=0.7), alert(5, reply_to="p"))
    expect(page.locator(".entry")).to_have_count(3)

    press(page, "Enter")
    text = page.locator(".text")
    expect(page.locator("h1")).to_contain_text("2 copies")
    expect(text).not_to_have_css("filter", "none")
    expect(page.get_by_role("link", name="Open the post")).to_have_attribute("href", "https://example.org/1")
    expect(page.locator(".gauge")).to_have_count(3 + 5 + 1)
    page.keyboard.press("r")
    expect(text).to_have_css("filter", "none")
    expect(text.locator("mark")).to_have_text("vermin")
    expect(text).to_have_text("<b>they</b> are vermin")

    press(page, "n")
    expect(page.get_by_role("status")).to_have_text("Marked as normal.")
    press(page, "u")
    page.keyboard.type("ehostile\n")
    press(page, "h")

    with page.expect_navigation():
        page.keyboard.down("s")
    page.keyboard.down("s")  # still held, so it must not skip the pile-on too
    page.keyboard.up("s")
    expect(page.locator("h1")).to_contain_text("A pile-on of 2 posts")
    page.keyboard.type("12o")
    expect(page.locator(".pick input:invalid")).to_have_count(1)
    page.keyboard.press("1")
    press(page, "o")
    expect(page.locator("h1")).to_contain_text("One post")
    press(page, "n")
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()

    assert [(event["label"], event["reason"]) for event in store.published()] == [
        *[("normal", None)] * 2,
        *[(None, None)] * 2,
        *[("hate", "hostile")] * 2,
        ("offensive", None),
        ("normal", None),
    ]


def test_a_lead_hires_overturns_and_revokes(sqlite_store, tabs):
    store = sqlite_store
    store.take(alert(1, priority=0.9), alert(2, lang="de"), alert(3, lang="de", priority=0.1))
    lead = tabs(one_time_link(store.engine, "lee"))
    click(lead, "link", "Team")
    lead.get_by_label("New moderator").fill("ana")
    click(lead, "button", "Add")
    ana = sign_in(tabs("/desk/", viewport={"width": 360, "height": 700}), lead.locator(".token code").inner_text())

    ana.locator("[name=lang]").select_option("de")
    click(ana, "button", "Filter")
    ana.keyboard.type("jjk")
    press(ana, "Enter")
    expect(ana.locator(".byline")).to_contain_text("post 2")
    click(lead, "link", "Queue")
    expect(lead.locator(".entry")).to_have_count(2)
    press(ana, "h")
    expect(ana.locator(".byline")).to_contain_text("post 3")
    press(ana, "s")
    press(ana, "u")
    expect(ana.locator(".byline")).to_contain_text("post 3")
    for name in ("Queue", "Verdicts", "Overview", "Models", "Try"):
        click(ana, "link", name)
        assert ana.locator("html").evaluate("page => page.scrollWidth") <= 360
    ana.keyboard.type("they are vermin")
    press(ana, "Control+Enter")
    expect(ana.locator("mark")).to_have_text("vermin")

    click(lead, "link", "Verdicts")
    lead.get_by_text("Overturn").click()
    click(lead, "button", "Offensive")
    assert [(label.id, label.label) for label in labels.training_labels(store.engine)] == [("2", "offensive")]
    click(lead, "link", "Team")
    lead.once("dialog", lambda dialog: dialog.accept())
    click(lead, "button", "Revoke")
    click(ana, "link", "Queue")
    expect(ana.locator("h1")).to_have_text("Sign in")
