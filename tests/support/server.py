"""A real HTTP/1.1 server on loopback, which tests script and make fail on purpose.

with Server(latency=0.08) as server:
    server.route("/search", lambda request: {"features": []})
    server.files("/data/", folder)
    server.fail("B04", 503, "cut")
    ...  # Point the product at server.url, then read server.log.
"""

import contextlib
import json
import re
import socket
import threading
import time
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

from yieldcast.core import http

HURRIED = http.Patience(first_wait=0.002, longest_wait=2, connect=2, silence=1)


def hurry(monkeypatch, patience=HURRIED):
    """Make every new client retry at once, and take a second's silence for a stall."""
    monkeypatch.setattr(http, "PATIENCE", patience)


@dataclass
class Request:
    method: str
    path: str
    query: dict[str, list[str]]
    headers: Message
    body: bytes
    status: int = 0
    sent: int = 0
    """Bytes of the reply's body."""

    @property
    def params(self):
        return {name: values[-1] for name, values in self.query.items()}

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def span(self):
        """The `(start, stop)` of its Range header, or None. An open end is None."""
        match = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        return match and (int(match[1]), int(match[2]) + 1 if match[2] else None)


@dataclass
class Reply:
    """`body` is bytes, or anything that JSON can hold."""

    body: object = b""
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)


PAGE = Reply(b"<html><h1>Back soon</h1></html>", headers={"Content-Type": "text/html"})


@dataclass
class _Plan:
    pattern: str
    faults: list
    forever: bool


class Server:
    def __init__(self, latency=0.0):
        self.latency = latency
        self.log: list[Request] = []
        self._routes, self._plans = {}, []
        self._lock, self._closing = threading.Lock(), threading.Event()
        self._http = _Listener(("127.0.0.1", 0), _Handler)
        self._http.script = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        """From now on connections are refused, as when the network is down."""
        if not self._closing.is_set():
            self._closing.set()
            self._http.shutdown()
            self._http.server_close()

    def route(self, prefix, answer):
        """Answer paths that start with `prefix` (the longest wins), and return their address.

        `answer` is a Reply, bytes, a Path, a JSON value, or a function from a Request to one.
        Bytes and paths are served with Range.
        """
        self._routes[prefix] = answer
        return self.url + prefix

    def files(self, prefix, folder):
        return self.route(
            prefix, lambda request: Path(folder, request.path[len(prefix) :].lstrip("/"))
        )

    def fail(self, pattern, *faults, forever=False):
        """Spoil the next requests whose path matches `pattern`, each with the next fault.

        A fault is a status, a Reply, None (no fault), or "html", "stall", "drip", "cut" or "drop".
        With `forever`, the last one goes on until `mend`.
        """
        self._plans.append(_Plan(pattern, list(faults), forever))

    def mend(self):
        self._plans.clear()

    def asked(self, pattern=""):
        return [request for request in self.log if re.search(pattern, request.path)]

    def bytes_sent(self, pattern=""):
        return sum(request.sent for request in self.asked(pattern))

    def _next_fault(self, path):
        with self._lock:
            for plan in self._plans:
                if plan.faults and re.search(plan.pattern, path):
                    lasting = plan.forever and len(plan.faults) == 1
                    return plan.faults[0] if lasting else plan.faults.pop(0)
        return None

    def _reply(self, request, fault):
        if isinstance(fault, int):
            return Reply(PAGE.body, fault, PAGE.headers)
        if fault == "html" or isinstance(fault, Reply):
            return PAGE if fault == "html" else fault
        prefix = max(filter(request.path.startswith, self._routes), key=len, default=None)
        answer = Reply(status=404) if prefix is None else self._routes[prefix]
        answer = answer(request) if callable(answer) else answer
        if isinstance(answer, bytes | Path):
            return _ranged(answer, request.span)
        return answer if isinstance(answer, Reply) else Reply(answer)


def _ranged(content, span):
    if isinstance(content, Path) and not content.is_file():
        return Reply(status=404)
    size = content.stat().st_size if isinstance(content, Path) else len(content)
    start, stop = (span[0], min(span[1] or size, size)) if span else (0, size)
    if span and start >= size:
        return Reply(status=416)
    if isinstance(content, Path):
        with content.open("rb") as file:
            file.seek(start)
            body = file.read(stop - start)
    else:
        body = content[start:stop]
    if not span:
        return Reply(body, headers={"Accept-Ranges": "bytes"})
    return Reply(body, 206, {"Content-Range": f"bytes {start}-{stop - 1}/{size}"})


class _Listener(ThreadingHTTPServer):
    request_queue_size = 512
    block_on_close = False

    def server_bind(self):
        # The parent's would look up the machine's name.
        self.socket.bind(self.server_address)
        self.server_port = self.socket.getsockname()[1]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        try:
            super().handle()
        except ConnectionError:
            self.close_connection = True  # A client that has given up hangs up.

    def log_message(self, *_):
        pass

    def do_GET(self):
        script, address = self.server.script, urlsplit(self.path)
        if script._closing.is_set():
            return self._hang_up()
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(
            self.command, unquote(address.path), parse_qs(address.query), self.headers, body
        )
        script.log.append(request)
        fault = script._next_fault(request.path)
        script._closing.wait(60 if fault == "stall" else script.latency)
        if fault in ("stall", "drop"):
            return self._hang_up()
        return self._send(request, script._reply(request, fault), fault)

    do_POST = do_HEAD = do_GET

    def _send(self, request, reply, fault):
        is_json = not isinstance(reply.body, bytes)
        body = json.dumps(reply.body).encode() if is_json else reply.body
        kind = "application/json" if is_json else "application/octet-stream"
        headers = {"Content-Type": kind, "Content-Length": len(body), **reply.headers}
        body = b"" if self.command == "HEAD" else body[: len(body) // 2] if fault == "cut" else body
        request.status, request.sent = reply.status, len(body)
        self.send_response(reply.status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        if fault == "drip":
            for at in range(len(body)):
                self.wfile.write(body[at : at + 1])
                time.sleep(0.05)
        else:
            self.wfile.write(body)
        if fault == "cut":
            self._hang_up()

    def _hang_up(self):
        self.close_connection = True
        with contextlib.suppress(OSError):
            self.connection.shutdown(socket.SHUT_RDWR)
