"""Reading an answer so that its status decides, whatever else the receiver sends.

Left to itself, http.client holds up to 6 MB of headers, refuses more than 100, and takes `103 Early Hints` for the
final answer. So the head is read here, and only the headers that matter are kept. http.client reads the body.
"""

import http.client
import io
import re
from typing import Any

MAX_BYTES = 64 * 1024
"""Of one answer, head and body together. The rest is not read."""

_INTERIM = re.compile(rb"HTTP/1\.\d\s+1(?!01)\d\d\s")
_STATUS_LINE = re.compile(rb"HTTP/1\.(\d)\s+([1-9]\d\d)\s")
_WITHOUT_BODY = (101, 204, 304)
_BLANK = (b"\r\n", b"\n")
_MATTER = {b"connection", b"content-encoding", b"content-length", b"content-type", b"retry-after", b"transfer-encoding"}
_SKIP_THE_BODY = {b"connection": b"close", b"content-length": b"0"}


class BoundedResponse(http.client.HTTPResponse):
    def __init__(self, *args: Any, max_bytes: int = MAX_BYTES, **options: Any) -> None:
        super().__init__(*args, **options)
        self._max_bytes = max_bytes

    def begin(self) -> None:
        self.fp = io.BufferedReader(_Capped(self.fp.detach(), self._max_bytes))
        self.version, self.status = _read_status(self.fp)
        self._kept = headers = _read_headers(self.fp)
        length = 0 if self.status in _WITHOUT_BODY else headers.get(b"content-length")
        self.length = None if length is None else int(length)
        self.chunked, self.chunk_left = self.length is None and b"transfer-encoding" in headers, None
        connection = headers.get(b"connection", b"").lower()
        stays_open = b"close" not in connection and (self.version == 11 or b"keep-alive" in connection)
        self.will_close = not stays_open or (self.length is None and not self.chunked)

    def read(self, amt: int | None = None) -> bytes:
        try:
            return super().read(amt)
        except ValueError as error:  # http.client passes a chunk's negative size on
            raise http.client.IncompleteRead(b"") from error

    def header(self, name: bytes) -> str:
        return self._kept.get(name, b"").decode("latin-1")


class _Capped(io.RawIOBase):
    """Ends after `max_bytes`."""

    def __init__(self, source: Any, max_bytes: int) -> None:
        self._source, self._left = source, max_bytes

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count: int = self._source.readinto(memoryview(buffer)[: self._left]) if self._left else 0
        self._left -= count
        return count

    def close(self) -> None:
        self._source.close()
        super().close()


def _read_status(stream: io.BufferedReader) -> tuple[int, int]:
    """The final answer's version of HTTP, as 10 or 11, and its status."""
    while (line := stream.readline()) in _BLANK or _INTERIM.match(line):
        if line not in _BLANK:
            _read_headers(stream)
    if not line:
        raise http.client.RemoteDisconnected("The connection was closed without an answer.")
    if not (found := _STATUS_LINE.match(line)):
        raise http.client.BadStatusLine("The answer does not begin with a status line.")
    return 10 if found[1] == b"0" else 11, int(found[2])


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
