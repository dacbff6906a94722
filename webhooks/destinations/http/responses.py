"""Reading an answer so that its status decides, whatever else the receiver sends.

Left to itself, http.client holds up to 6 MB of headers, refuses more than 100, and takes `103 Early Hints` for the
final answer. So the head is read here, and http.client is given only the headers that matter.
"""

import http.client
import io
import re
from typing import Any

MAX_BYTES = 64 * 1024
"""Of one answer, head and body together. The rest is not read."""

_INTERIM = re.compile(rb"HTTP/1\.\d\s+1(?!01)\d\d\s")
_BLANK = (b"\r\n", b"\n")
_MATTER = {b"connection", b"content-encoding", b"content-length", b"content-type", b"retry-after", b"transfer-encoding"}
_SKIP_THE_BODY = {b"connection": b"close", b"content-length": b"0"}


class BoundedResponse(http.client.HTTPResponse):
    def begin(self) -> None:
        stream = self.fp = io.BufferedReader(_Capped(self.fp.detach()))
        self.fp = io.BytesIO(_read_head(stream))  # type: ignore[assignment]
        try:
            super().begin()
        finally:
            self.fp = stream


class _Capped(io.RawIOBase):
    """Ends after `MAX_BYTES`."""

    def __init__(self, source: Any) -> None:
        self._source, self._left = source, MAX_BYTES

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count: int = self._source.readinto(memoryview(buffer)[: self._left]) if self._left else 0
        self._left -= count
        return count

    def close(self) -> None:
        self._source.close()
        super().close()


def _read_head(stream: io.BufferedReader) -> bytes:
    while (status_line := stream.readline()) in _BLANK or _INTERIM.match(status_line):
        if status_line not in _BLANK:
            _read_headers(stream)
    if not status_line.startswith(b"HTTP/") or not status_line.endswith(b"\n"):
        return status_line  # for http.client to judge
    return b"".join([status_line, *(b"%s: %s\r\n" % header for header in _read_headers(stream).items()), b"\r\n"])


def _read_headers(stream: io.BufferedReader) -> dict[bytes, bytes]:
    """Those that matter. If they leave it unclear where the body ends, they say to skip it and close."""
    headers: dict[bytes, bytes] = {}
    while (line := stream.readline()).endswith(b"\n") and line not in _BLANK:
        name, _colon, value = line.partition(b":")
        if (name := name.rstrip().lower()) in _MATTER:
            value = b" ".join(value.split())
            if headers.setdefault(name, value) != value:
                headers[name] += b", " + value
    if coding := headers.pop(b"transfer-encoding", None):
        if line in _BLANK and coding.lower() == b"chunked" and b"content-length" not in headers:
            return headers | {b"transfer-encoding": coding}
    elif line in _BLANK and re.fullmatch(rb"\d{1,18}", headers.get(b"content-length", b"0")):
        return headers
    return headers | _SKIP_THE_BODY
