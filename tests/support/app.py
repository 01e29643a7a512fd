"""The web app on a loopback port of its own, for the length of a test."""

import threading
import time
from contextlib import contextmanager

import httpx
import uvicorn

from yieldcast.app.server import listen, make_app

UNUSED_TILES = "http://tiles.invalid/{z}/{x}/{y}.png"


@contextmanager
def running_app(project, base_map=UNUSED_TILES):
    """Gives a client. Its `session` is the app's own."""
    app = make_app(project, base_map=base_map)
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none"))
    with listen(0) as listener:
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            with httpx.Client(
                base_url=address, follow_redirects=True, timeout=120, trust_env=False
            ) as client:
                client.session = app.state.session
                yield client
        finally:
            server.should_exit = True
            thread.join()


def upload(client, name, content, **more):
    return client.put("/files/upload", params={"name": name, **more}, content=content)


def wait_for(condition, seconds=300):
    end = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < end, "it never happened"
        time.sleep(0.05)
