"""The one way to the network: bounded retries, and messages that hold no secret."""

import datetime as dt
import email.utils
import functools
import json
import logging
import random
import re
import ssl
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self, TypeVar
from urllib.parse import urlsplit

import httpx
import tenacity

from yieldcast.core.errors import HostDownError, HttpError

T = TypeVar("T")
Headers = Mapping[str, str] | None

MAX_REPLY_BYTES = 200_000_000

_THIS_MACHINE = ("127.0.0.1", "::1", "localhost")
_PASSING_STATUSES = (408, 425, 429)
_UNREACHABLE = (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError)


@dataclass(frozen=True)
class Patience:
    """How long a service gets. Times are in seconds."""

    attempts: int = 4
    first_wait: float = 0.4
    """Doubles with each attempt."""
    longest_wait: float = 65.0
    """A host whose Retry-After is longer is left alone until then."""
    connect: float = 5.0
    silence: float = 30.0
    slowest_bytes_per_s: float = 2_000.0
    """Once `silence` has passed, a reply must keep up this pace."""
    failures: int = 32
    """This many addresses failing in a row, and not just one scene's files, mean a host is down."""
    rest: float = 120.0
    """For so long, requests to a host that is down fail at once."""


PATIENCE = Patience()


class _PassingFault(Exception):
    """One attempt failed in a way that the next may not."""

    def __init__(
        self, cause: str, status: int | None = None, pause: float = 0.0, unreachable: bool = False
    ) -> None:
        super().__init__(cause)
        self.status, self.pause, self.unreachable = status, pause, unreachable


def bare(url: str | httpx.URL) -> str:
    """`url` without the parts that may hold a secret: user, password and query."""
    return re.sub(r"(?<=//)[^/?#]*@|[?#].*", "", str(url), flags=re.S)


def may_be_sent_key(address: str, home: str) -> bool:
    """Whether `address` is on this machine, or in the domain of the service at `home`.

    A project file may come from a stranger, so it cannot send a key to a host of its choice.
    """
    parts = urlsplit(address)
    domain = ".".join(str(urlsplit(home).hostname).split(".")[-2:])
    is_own = parts.scheme == "https" and f".{parts.hostname}".endswith(f".{domain}")
    return is_own or parts.hostname in _THIS_MACHINE


class Client:
    """Shared by any number of threads. Pickled, it becomes a fresh client of the same patience."""

    def __init__(self, patience: Patience | None = None) -> None:
        self._patience = patience or PATIENCE
        self._idle: deque[httpx.Client] = deque()
        self._lock = threading.Lock()
        self._failing: defaultdict[bytes, set[httpx.URL]] = defaultdict(set)
        self._down: dict[bytes, tuple[float, str]] = {}

    def __reduce__(self) -> tuple[type[Self], tuple[Patience]]:
        return type(self), (self._patience,)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def get_json(
        self,
        url: str,
        params: Mapping[str, Any] | None = None,
        *,
        headers: Headers = None,
        auth: tuple[str, str] | None = None,
    ) -> Any:
        return self._request(_json, "GET", url, params, headers=headers, auth=auth)

    def post_json(self, url: str, body: object, *, headers: Headers = None) -> Any:
        return self._request(_json, "POST", url, json=body, headers=headers)

    def get_range(self, url: str, start: int, stop: int) -> bytes:
        """The file's `[start:stop]`, which is shorter only where the file ends sooner."""
        asking = {"Range": f"bytes={start}-{stop - 1}", "Accept-Encoding": "identity"}
        read = functools.partial(_part, start, stop)
        return self._request(read, "GET", url, headers=asking)

    def _request(
        self,
        read: Callable[[httpx.Response, Iterator[bytes]], T],
        method: str,
        address: str,
        params: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> T:
        try:
            url = httpx.URL(address).copy_merge_params(params) if params else httpx.URL(address)
        except httpx.InvalidURL:
            raise HttpError("A service's address is not a valid URL") from None
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(self._worth_repeating),
            stop=tenacity.stop_after_attempt(self._patience.attempts),
            wait=self._wait,
            reraise=True,
        )
        try:
            result = retrying(self._attempt, read, method, url, options)
        except _PassingFault as fault:
            raise self._give_up(url, fault) from None
        self._failing.pop(url.netloc, None)
        return result

    def _attempt(
        self,
        read: Callable[[httpx.Response, Iterator[bytes]], T],
        method: str,
        url: httpx.URL,
        options: dict[str, Any],
    ) -> T:
        until, message = self._down.get(url.netloc, (0.0, ""))
        if time.monotonic() < until:
            raise HostDownError(message)
        # The library's own messages may quote the address or a header, so they are never passed on.
        try:
            with self._connection() as client, client.stream(method, url, **options) as reply:
                _check_status(url, reply)
                return read(reply, self._paced(reply))
        except _UNREACHABLE as error:
            distrusted = "CERTIFICATE_VERIFY_FAILED" in str(error)
            cause = "its certificate is not trusted" if distrusted else "no connection"
            raise _PassingFault(cause, unreachable=True) from None
        except httpx.TimeoutException:
            raise _PassingFault("the reply stalled") from None
        except (httpx.UnsupportedProtocol, httpx.LocalProtocolError, httpx.TooManyRedirects):
            raise HttpError(f"{bare(url)}: the address or its credentials are not valid") from None
        except httpx.HTTPError:
            raise _PassingFault("the reply was cut short") from None

    @contextmanager
    def _connection(self) -> Iterator[httpx.Client]:
        """Lend a pool to one thread: a shared pool's upkeep grows as its size squared."""
        try:
            client = self._idle.pop()
        except IndexError:
            with self._lock:
                trust = _trust()
            client = httpx.Client(
                verify=trust,
                timeout=httpx.Timeout(self._patience.silence, connect=self._patience.connect),
                follow_redirects=True,
                headers={"User-Agent": "yieldcast"},
            )
        try:
            yield client
        finally:
            self._idle.append(client)

    def _paced(self, reply: httpx.Response) -> Iterator[bytes]:
        deadline = time.monotonic() + self._patience.silence
        for chunk in reply.iter_bytes():
            deadline += len(chunk) / self._patience.slowest_bytes_per_s
            if time.monotonic() > deadline:
                raise _PassingFault("the reply came too slowly")
            yield chunk

    def _worth_repeating(self, fault: BaseException) -> bool:
        return isinstance(fault, _PassingFault) and fault.pause <= self._patience.longest_wait

    def _wait(self, state: tenacity.RetryCallState) -> float:
        fault = state.outcome.exception() if state.outcome else None
        backoff = self._patience.first_wait * 2 ** (state.attempt_number - 1)
        return max(backoff * random.uniform(0.5, 1), getattr(fault, "pause", 0.0))

    def _give_up(self, url: httpx.URL, fault: _PassingFault) -> HttpError:
        with self._lock:
            failing = self._failing[url.netloc]
            failing.add(url)
        pause_is_long = fault.pause > self._patience.longest_wait
        if not (fault.unreachable or pause_is_long or len(failing) >= self._patience.failures):
            return HttpError(f"{bare(url)}: {fault}", fault.status)
        message = f"{url.netloc.decode()} is out of reach: {fault}"
        self._down[url.netloc] = time.monotonic() + max(self._patience.rest, fault.pause), message
        return HostDownError(message, fault.status)


@functools.cache
def _trust() -> ssl.SSLContext:
    """Loading the certificates takes longer than most requests."""
    return httpx.create_ssl_context()


def _check_status(url: httpx.URL, reply: httpx.Response) -> None:
    if reply.is_success:
        return
    status = reply.status_code
    cause = f"HTTP {status} {httpx.codes.get_reason_phrase(status)}".strip()
    if reply.is_server_error or status in _PASSING_STATUSES:
        raise _PassingFault(cause, status, _pause(reply.headers.get("Retry-After", "0")))
    raise HttpError(f"{bare(url)}: {cause}", status)


def _pause(retry_after: str) -> float:
    """The seconds that a Retry-After header asks for, as a number or as a date."""
    if retry_after.isdecimal():
        return float(retry_after)
    try:
        until = email.utils.parsedate_to_datetime(retry_after)
        return (until - dt.datetime.now(dt.UTC)).total_seconds()
    except (ValueError, TypeError):
        return 0.0


def _json(_: httpx.Response, chunks: Iterator[bytes]) -> Any:
    try:
        return json.loads(_whole(chunks))
    except (ValueError, RecursionError):
        raise _PassingFault("the reply is not JSON") from None


def _whole(chunks: Iterator[bytes]) -> bytes:
    body = bytearray()
    for chunk in chunks:
        body += chunk
        if len(body) > MAX_REPLY_BYTES:
            raise HttpError(f"a service's reply is over {MAX_REPLY_BYTES / 1e6:g} MB")
    return bytes(body)


def _part(start: int, stop: int, reply: httpx.Response, chunks: Iterator[bytes]) -> bytes:
    if reply.headers.get("Content-Type", "").startswith("text/html"):
        raise _PassingFault("a web page came in place of the file")
    if reply.status_code != httpx.codes.PARTIAL_CONTENT:
        return _slice_of_whole(start, stop, chunks)
    body = _whole(chunks)
    span, _, size = reply.headers.get("Content-Range", "").rpartition("/")
    end = min(stop, int(size)) if size.isdecimal() else start + len(body)
    if span != f"bytes {start}-{end - 1}" or len(body) != end - start:
        raise _PassingFault("the reply is not the part that was asked for")
    return body


def _slice_of_whole(start: int, stop: int, chunks: Iterator[bytes]) -> bytes:
    """A server may ignore Range and send the file from its start."""
    part, offset = bytearray(), 0
    for chunk in chunks:
        part += chunk[max(start - offset, 0) : stop - offset]
        offset += len(chunk)
        if offset >= stop:
            break
    return bytes(part)


def _hide_secrets(record: logging.LogRecord) -> bool:
    if isinstance(record.args, tuple):
        record.args = tuple(bare(arg) if isinstance(arg, httpx.URL) else arg for arg in record.args)
    return True


# httpx logs every address whole, keys and tokens included, for any program that logs at INFO.
logging.getLogger("httpx").addFilter(_hide_secrets)
