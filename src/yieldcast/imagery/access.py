"""Opening a raster on a server. Tokens and keys live here, and go nowhere else."""

import datetime as dt
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import partial
from typing import Self, TypeVar
from urllib.parse import urlsplit

import rasterio
from rasterio.session import DummySession

from yieldcast.core import http
from yieldcast.core.errors import HttpError, InputError, ServiceError
from yieldcast.core.settings.imagery import ImagerySettings
from yieldcast.imagery.rasters import GdalRaster, Raster
from yieldcast.imagery.scene import Location
from yieldcast.imagery.tiff import open_remote

T = TypeVar("T")

_CONNECTIONS = 48
_TOKEN_URL = "https://planetarycomputer.microsoft.com/api/sas/v1/token/sentinel-2-l2a"
_TOKEN_SPARE = dt.timedelta(seconds=60)
_RENEWALS = 2
_CDSE_FILES = "s3://eodata/"
_CDSE_S3_URL = "https://eodata.dataspace.copernicus.eu"
_CDSE_KEYS = ("CDSE_S3_ACCESS_KEY", "CDSE_S3_SECRET_KEY")
_CDSE_CONNECTIONS = 4
"""What a free account may have open."""


class Access:
    """One fetch's connections and tokens. Sent to another process, it starts afresh there."""

    def __init__(self, settings: ImagerySettings) -> None:
        self._settings = settings
        self._client = http.Client()
        self._pool = ThreadPoolExecutor(_CONNECTIONS)
        self._tokens = _Tokens(self._client, settings.token_url or _TOKEN_URL)
        self._gdal_slots = threading.Semaphore(_CDSE_CONNECTIONS)

    def __reduce__(self) -> tuple[type[Self], tuple[ImagerySettings]]:
        return type(self), (self._settings,)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(cancel_futures=True)
        self._client.close()

    def together(self, tasks: Sequence[Callable[[], T]]) -> list[T]:
        """Run tasks that wait on the network side by side. All have ended when this does."""
        futures = [self._pool.submit(task) for task in tasks]
        wait(futures)
        return [future.result() for future in futures]

    def open(self, location: Location) -> Raster:
        href = location.href
        if href.startswith(_CDSE_FILES):
            path = href.replace("s3://", "/vsis3/", 1)
            return GdalRaster(path, location, partial(self._online, self._cdse_options()))
        url = self._web_address(href)
        if urlsplit(url).path.lower().endswith(".jp2"):
            return GdalRaster(f"/vsicurl/{url}", location, partial(self._online, {}))
        fetch = self._signed_range if self._needs_token(url) else self._client.get_range
        return open_remote(location, partial(fetch, url))

    def _web_address(self, href: str) -> str:
        """A link to an open bucket, as a web address."""
        if not href.startswith("s3://"):
            return href
        bucket, _, key = href.removeprefix("s3://").partition("/")
        if self._settings.s3_url:
            return f"{self._settings.s3_url.rstrip('/')}/{bucket}/{key}"
        return f"https://{bucket}.s3.amazonaws.com/{key}"

    def _needs_token(self, url: str) -> bool:
        host = urlsplit(url).hostname or ""
        at_microsoft = host.startswith("sentinel2l2a") and host.endswith(".blob.core.windows.net")
        return at_microsoft or self._settings.token_url is not None

    def _signed_range(self, url: str, start: int, stop: int) -> bytes:
        token = self._tokens.current()
        for _ in range(_RENEWALS):
            try:
                return self._client.get_range(f"{http.bare(url)}?{token}", start, stop)
            except HttpError as error:
                if error.status not in (401, 403):
                    raise
                token = self._tokens.current(refused=token)
        return self._client.get_range(f"{http.bare(url)}?{token}", start, stop)

    def _cdse_options(self) -> dict[str, str]:
        access_key, secret_key = (os.environ[name].strip() for name in _CDSE_KEYS)
        endpoint = urlsplit(self._settings.s3_url or _CDSE_S3_URL)
        return {
            "AWS_ACCESS_KEY_ID": access_key,
            "AWS_SECRET_ACCESS_KEY": secret_key,
            "AWS_SESSION_TOKEN": "",
            "AWS_NO_SIGN_REQUEST": "NO",
            "AWS_S3_ENDPOINT": endpoint.netloc,
            "AWS_HTTPS": "YES" if endpoint.scheme == "https" else "NO",
            "AWS_VIRTUAL_HOSTING": "FALSE",
        }

    @contextmanager
    def _online(self, credentials: dict[str, str]) -> Iterator[None]:
        with self._gdal_slots, online(credentials):
            yield


def online(credentials: dict[str, str] | None = None) -> rasterio.Env:
    """GDAL's settings for a file on a server, as patient as our own client."""
    patience = http.PATIENCE
    return rasterio.Env(
        session=_Session(credentials or {}),
        GDAL_DISABLE_READDIR_ON_OPEN="EMPTY_DIR",
        GDAL_PAM_ENABLED="NO",
        # Other threads would lack the credentials, which are set for this one alone.
        GDAL_NUM_THREADS="1",
        GDAL_HTTP_MAX_RETRY=patience.attempts - 1,
        GDAL_HTTP_RETRY_DELAY=patience.first_wait,
        GDAL_HTTP_CONNECTTIMEOUT=round(patience.connect),
        GDAL_HTTP_LOW_SPEED_TIME=round(patience.silence),
        GDAL_HTTP_LOW_SPEED_LIMIT=round(patience.slowest_bytes_per_s),
        # Or a file that failed once would be taken as missing until the process ends.
        CPL_VSIL_CURL_NON_CACHED="/vsis3/:/vsicurl/",
    )


def require_credentials(locations: Sequence[Location]) -> None:
    at_cdse = any(location.href.startswith(_CDSE_FILES) for location in locations)
    if at_cdse and not all(os.environ.get(name) for name in _CDSE_KEYS):
        raise InputError(
            "Copernicus Data Space gives its files only to account holders. Make S3 keys at "
            "https://eodata-s3keysmanager.dataspace.copernicus.eu and put them in the environment "
            f'variables {" and ".join(_CDSE_KEYS)}, or use `source = "earth-search"`.'
        )


class _Session(DummySession):
    """Hands GDAL its credentials with no cloud library, and outside rasterio's logged options."""

    def __init__(self, options: dict[str, str]) -> None:
        super().__init__()
        self._options = options

    def get_credential_options(self) -> dict[str, str]:
        return self._options


class _Tokens:
    """Planetary Computer's short-lived tokens, renewed before they lapse or when refused."""

    def __init__(self, client: http.Client, url: str) -> None:
        self._client, self._url = client, url
        self._lock = threading.Lock()
        self._token, self._renew_at = "", dt.datetime.min.replace(tzinfo=dt.UTC)
        self._failure: ServiceError | None = None

    def current(self, refused: str | None = None) -> str:
        with self._lock:
            if self._failure is None and (
                self._token == refused or dt.datetime.now(dt.UTC) >= self._renew_at
            ):
                self._renew()
            if self._failure:
                raise self._failure
            return self._token

    def _renew(self) -> None:
        trusted = http.may_be_sent_key(self._url, _TOKEN_URL)
        key = os.environ.get("PC_SDK_SUBSCRIPTION_KEY") if trusted else None
        try:
            reply = self._client.get_json(
                self._url, headers={"Ocp-Apim-Subscription-Key": key} if key else None
            )
            expiry = dt.datetime.fromisoformat(reply["msft:expiry"]).astimezone(dt.UTC)
            self._token, self._renew_at = reply["token"], expiry - _TOKEN_SPARE
        except ServiceError as error:
            self._failure = error
        except (KeyError, TypeError, ValueError):
            self._failure = ServiceError(f"{http.bare(self._url)} gave no token")
