"""The desk, mounted as `serve` mounts it, and someone who uses it without a script."""

import socket
import threading
from contextlib import contextmanager

import httpx
import uvicorn
from fakeredis import FakeRedis
from fastapi import FastAPI
from fastapi.testclient import TestClient
from selectolax.lexbor import LexborHTMLParser

from hatesift_stream.desk.access import one_time_link
from hatesift_stream.desk.app import create_desk
from hatesift_stream.review import moderators
from tests.desk.making import score_by_words


def mounted(store, score=score_by_words, redis=None):
    app = FastAPI()
    app.mount("/desk", create_desk(store.settings, store.engine, score, redis or FakeRedis()))
    return app


@contextmanager
def serving(app):
    """Yields its address."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


def words_of(answer):
    """What a reader sees of a page, below its header."""
    page = LexborHTMLParser(answer.text)
    page.css_first("header").decompose()
    return " ".join(page.css_first("body").text(separator=" ").split()).replace(" .", ".").replace(" ,", ",")


def fields_of(answer, selector):
    """What a form would send untouched."""
    fields = {}
    for field in LexborHTMLParser(answer.text).css_first(selector).css("input[type=hidden]"):
        fields.setdefault(field.attributes["name"], []).append(field.attributes["value"] or "")
    return fields


def path_of(answer):
    return answer.url.path.removeprefix("/desk")


class Browsing:
    """Short ways through the desk, for an HTTP client."""

    def open(self, path, status=200):
        answer = self.get(f"/desk{path}")
        assert answer.status_code == status, answer.text
        return answer

    def page(self, path, status=200):
        return LexborHTMLParser(self.open(path, status).text)

    def words(self, path):
        return words_of(self.open(path))

    def csrf(self):
        session = self.get("/desk/session", follow_redirects=False)  # far quicker than a page
        if session.is_success:
            return session.json()["csrf"]
        return self.page("/sign-in").css_first("[name=csrf]").attributes["value"]

    def submit(self, path, **form):
        if "csrf" not in form:
            form["csrf"] = self.csrf()
        return self.post(f"/desk{path}", data=form)

    def save(self, opened, *labels, **form):
        """Gives an open item's rows these labels, in order. None leaves a row for later."""
        fields = fields_of(opened, "form.review")
        fields |= {f"label-{event}": label or "" for event, label in zip(fields["post"], labels, strict=False)}
        return self.submit(f"{path_of(opened)}/verdict", **fields | form)

    def judge(self, label, **form):
        """Every row of the next item."""
        return self.save(self.submit("/next"), label=label, **form)


class Visitor(Browsing, TestClient):
    pass


class RemoteVisitor(Browsing, httpx.Client):
    pass


def lead_at(address, store):
    """Signed in to a server in another process."""
    client = RemoteVisitor(base_url=address, follow_redirects=True, timeout=60, trust_env=False)
    client.get(one_time_link(store.engine, "lee")).raise_for_status()
    return client


def visitor(store, name="ana", lead=False, **parts):
    client = Visitor(mounted(store, **parts))
    assert client.submit("/sign-in", token=moderators.add(store.engine, name, lead)).url.path == "/desk/"
    return client
