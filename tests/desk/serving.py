"""The desk, mounted as `serve` mounts it."""

import socket
import threading
from contextlib import contextmanager

import uvicorn
from fakeredis import FakeRedis
from fastapi import FastAPI

from hatesift_stream.desk.app import create_desk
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
