"""A client for the debuginfod servers in DEBUGINFOD_URLS.

It keeps no cache, so that a check which passes shows that the servers have the files now.
"""

import base64
import http.client
import os
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from buildaudit.binary.containers.limits import MAX_UNPACKED_BYTES
from buildaudit.binary.streams import PIECE_BYTES
from buildaudit.errors import InputError, UsageError
from buildaudit.files import read_text

DEFAULT_TIMEOUT_SECONDS = 90  # as in elfutils
_DOWNLOADS_AT_ONCE = 4
_SCHEMES = ("http", "https", "file")


class Download(NamedTuple):
    path: str
    url: str


class _Server:
    """Once it has failed it is not asked again, so that a dead one costs one timeout."""

    def __init__(self, url: str) -> None:
        try:
            parts = urllib.parse.urlsplit(url if "://" in url else f"http://{url}")
        except ValueError:
            raise UsageError("DEBUGINFOD_URLS holds something that is not a URL") from None
        login, _, host = parts.netloc.rpartition("@")  # a password must not reach a report
        self.url = parts._replace(netloc=host).geturl().rstrip("/")
        if parts.scheme not in _SCHEMES:
            raise UsageError(f"DEBUGINFOD_URLS: {self.url} is not an http, https or file URL")
        self.failure: InputError | None = None
        self._headers = _headers_from_file()
        if login:
            token = base64.b64encode(urllib.parse.unquote_to_bytes(login)).decode()
            self._headers["Authorization"] = f"Basic {token}"

    def download(self, build_id: str, path: str) -> Download | None:
        url = f"{self.url}/buildid/{build_id}/debuginfo"
        if self.failure:
            return None
        try:
            self._save(url, path)
            return Download(path, url)
        except (OSError, ValueError, http.client.HTTPException) as error:
            reason = getattr(error, "reason", error)
            if isinstance(error, urllib.error.HTTPError):
                error.close()
                if error.code == 404:
                    return None
                reason = f"status {error.code}"
            if not isinstance(reason, FileNotFoundError):
                cause = getattr(reason, "strerror", None) or str(reason)
                self.failure = InputError(self.url, f"the debuginfod server failed: {cause}")
            return None

    def _save(self, url: str, path: str) -> None:
        request = urllib.request.Request(url, headers={"User-Agent": "buildaudit"})
        for name, value in self._headers.items():  # credentials do not follow a redirect
            request.add_unredirected_header(name, value)
        limit = _setting("DEBUGINFOD_MAXSIZE") or MAX_UNPACKED_BYTES
        timeout = _setting("DEBUGINFOD_TIMEOUT") or DEFAULT_TIMEOUT_SECONDS
        with urllib.request.urlopen(request, timeout=timeout) as reply, open(path, "wb") as file:
            declared = int(reply.headers.get("Content-Length") or 0)
            while max(declared, file.tell()) <= limit and (piece := reply.read(PIECE_BYTES)):
                file.write(piece)
            if max(declared, file.tell()) > limit:
                raise ValueError(f"a file is larger than the limit of {limit:,} bytes")
            if file.tell() < declared:
                raise ValueError("a download was cut off")


def servers() -> list[_Server]:
    # elfutils also takes settings such as ima:enforcing in this variable.
    urls = [url for url in os.environ.get("DEBUGINFOD_URLS", "").split() if url[:4] != "ima:"]
    if not urls:
        raise UsageError("--debuginfod needs the servers' URLs in DEBUGINFOD_URLS, which is empty")
    return [_Server(url) for url in urls]


def download(build_id: str, directory: str) -> Download | None:
    """None if no server has the debug file. Raises InputError if one could not say."""
    downloads, errors = download_all([build_id], directory)
    if errors:
        raise errors[0]
    return downloads.get(build_id)


def download_all(
    build_ids: Sequence[str], directory: str
) -> tuple[dict[str, Download], list[InputError]]:
    """The files that were found, and the failures of servers that may have had the others."""
    known = servers()

    def fetch(build_id: str) -> Download | None:
        path = os.path.join(directory, f"{build_id[:128]}.debug")
        return next(filter(None, (server.download(build_id, path) for server in known)), None)

    with ThreadPoolExecutor(_DOWNLOADS_AT_ONCE) as pool:
        results = dict(zip(build_ids, pool.map(fetch, build_ids), strict=True))
    downloads = {build_id: found for build_id, found in results.items() if found}
    failures = [server.failure for server in known if server.failure]
    return downloads, failures if len(downloads) < len(results) else []


def _setting(name: str) -> int:
    value = os.environ.get(name, "")
    return int(value) if value.isdecimal() else 0


def _headers_from_file() -> dict[str, str]:
    path = os.environ.get("DEBUGINFOD_HEADERS_FILE")
    lines = (line.partition(":") for line in read_text(path).split("\n")) if path else ()
    return {name.strip(): value.strip() for name, colon, value in lines if colon}
