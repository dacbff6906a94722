"""Reading an answer so that its status decides, whatever else the receiver sends.

http.client would hold up to 6 MB of headers, refuse more than 100, and take `103 Early Hints` for the final answer.
"""

import re
import socket
from http.client import BadStatusLine, IncompleteRead, RemoteDisconnected

MAX_BYTES = 64 * 1024
"""Of one answer, head and body together. The rest is not read."""

_AT_ONCE = 16 * 1024  # the most that a TLS record holds
_LINE_END = re.compile(rb"\n")
_BLANK_LINE = re.compile(rb"(?m)^\r?\n")
_BLANK = (b"\r\n", b"\n")
_STATUS_LINE = re.compile(rb"HTTP/1\.(\d)\s+([1-9]\d\d)\s")
_CHUNK_SIZE = re.compile(rb"[ \t]*([0-9A-Fa-f]{1,16})[ \t]*(?:;.*)?\r?\n")
_WITHOUT_BODY = (101, 204, 304)
_HEADER_THAT_MATTERS = re.compile(
    rb"(?im)^(connection|content-encoding|content-length|content-type|retry-after|transfer-encoding)[ \t]*:(.*)\n"
)


class Response:
    """Making one reads the head. Raises `OSError` or `HTTPException`, as `read` does."""

    def __init__(self, source: socket.socket, max_bytes: int = MAX_BYTES) -> None:
        self._source, self._bytes_left, self._unread = source, max_bytes, bytearray()
        version, self.status = self._read_status()
        self.headers, is_whole = self._read_headers()
        """Only those that matter, by their names in lower case."""
        self.is_complete = False
        """The body has been read to its end."""
        length, coding = self.headers.get(b"content-length"), self.headers.get(b"transfer-encoding")
        if self.status in _WITHOUT_BODY:
            length, coding = b"0", None
        if coding:
            self._has_clear_end = is_whole and length is None and coding.lower() == b"chunked"
        else:
            self._has_clear_end = is_whole and (length is None or (length.isdigit() and len(length) <= 18))
        self._length = int(length) if length and self._has_clear_end else None
        connection = self.headers.get(b"connection", b"").lower()
        is_kept = b"close" not in connection and (version != b"0" or b"keep-alive" in connection)
        self._stays_open = is_kept and bool(length or coding)

    @property
    def leaves_connection_fit(self) -> bool:
        """For another request."""
        return self._stays_open and self.is_complete and self.status >= 200 and not self._unread

    def read(self, most: int) -> bytes:
        """The body, or its start, or nothing if the head leaves it unclear where the body ends. Call it once."""
        if not self._has_clear_end:
            body = b""
        elif self._length is not None:
            body = self._next(min(self._length, most))
            self.is_complete = len(body) == self._length
        elif self.headers.get(b"transfer-encoding"):
            body = self._read_chunks(most)
        else:
            body = self._next(most)
            self.is_complete = len(body) < most and self._bytes_left > 0
        return body

    def _read_status(self) -> tuple[bytes, int]:
        """The final answer's minor version of HTTP, and its status."""
        while line := self._up_to(_LINE_END):
            if found := _STATUS_LINE.match(line):
                if (status := int(found[2])) >= 200 or status == 101:
                    return found[1], status
                self._read_headers()
            elif line not in _BLANK:
                raise BadStatusLine("The answer does not begin with a status line.")
        raise RemoteDisconnected("The connection was closed without an answer.")

    def _read_headers(self) -> tuple[dict[bytes, bytes], bool]:
        """And whether they came to their end."""
        lines = self._up_to(_BLANK_LINE)
        headers: dict[bytes, bytes] = {}
        for spelling, spaced in _HEADER_THAT_MATTERS.findall(lines):
            name, value = spelling.lower(), b" ".join(spaced.split())
            if headers.setdefault(name, value) != value:
                headers[name] += b", " + value
        return headers, lines.endswith((b"\n\r\n", b"\n\n")) or lines in _BLANK

    def _read_chunks(self, most: int) -> bytes:
        body = bytearray()
        while found := _CHUNK_SIZE.fullmatch(self._up_to(_LINE_END)):
            if not (size := int(found[1], 16)):
                _trailers, has_ended = self._read_headers()  # some servers close without the last blank line
                self.is_complete, self._stays_open = True, self._stays_open and has_ended
                return bytes(body)
            body += self._next(min(size, most - len(body)))
            if len(body) == most:
                return bytes(body)
            if self._up_to(_LINE_END) not in _BLANK:
                break
        raise IncompleteRead(b"")

    def _up_to(self, end: re.Pattern[bytes]) -> bytes:
        """With that end, or else all that comes."""
        searched = 0
        while not (found := end.search(self._unread, searched)):
            searched = max(len(self._unread) - 1, 0)
            if not self._receive():
                return self._next(len(self._unread))
        return self._next(found.end())

    def _next(self, count: int) -> bytes:
        """Fewer only if no more come."""
        while len(self._unread) < count and self._receive():
            pass
        taken = bytes(self._unread[:count])
        del self._unread[:count]
        return taken

    def _receive(self) -> bool:
        received = self._source.recv(min(self._bytes_left, _AT_ONCE)) if self._bytes_left else b""
        self._bytes_left -= len(received)
        self._unread += received
        return bool(received)
