"""Reading answers, with http.client as the judge of the well-formed ones."""

import http.client
import io
import random
from types import SimpleNamespace

import pytest

from webhooks.destinations.http.responses import Response


class InPieces:
    """A socket that hands its bytes out a few at a time. Unless it `closes`, asking for more would hang."""

    def __init__(self, data, chance, *, closes):
        self.rest, self.chance, self.closes = io.BytesIO(data), chance, closes

    def recv(self, most):
        piece = self.rest.read(min(most, self.chance.choice([1, 2, 3, 50, 5000])))
        assert piece or self.closes, "it waits for more than was sent"
        return piece


def well_formed(chance):
    """An answer, and whether only the end of the connection ends it."""
    body = bytes(chance.choices(b"ab\r\n0:", k=chance.choice([0, 1, 7, 300])))
    head = [b"HTTP/1.1 %d Why" % chance.choice([200, 201, 404, 503]), *[b"X-Content-Length: 9"] * chance.randrange(3)]
    framing = chance.choice(["length", "chunks", "close"])
    if framing == "length":
        head.append(chance.choice([b"Content-Length: %d", b"content-length:%d "]) % len(body))
    elif framing == "chunks":
        head.append(b"Transfer-Encoding: chunked")
        size = chance.randint(1, 40)
        chunks = [body[start : start + size] for start in range(0, len(body), size)]
        body = b"".join(chance.choice([b"%x", b"0%X;a=b"]) % len(chunk) + b"\r\n%b\r\n" % chunk for chunk in chunks)
        body += b"0\r\n" + chance.choice([b"", b"Expires: 0\r\n"]) + b"\r\n"
    interim = chance.choice([b"", b"HTTP/1.1 100 Continue\r\n\r\n"])
    return interim + b"\r\n".join(head) + b"\r\n\r\n" + body, framing == "close"


def test_an_answer_is_read_as_http_client_reads_it_however_it_is_cut_into_packets():
    chance = random.Random(5)
    for _ in range(500):
        data, closes = well_formed(chance)
        judge = http.client.HTTPResponse(SimpleNamespace(makefile=lambda _mode, data=data: io.BytesIO(data)))
        judge.begin()

        response = Response(InPieces(data, chance, closes=closes))

        assert (response.status, response.read(4096)) == (judge.status, judge.read()), data
        assert (response.is_complete, response.leaves_connection_fit) == (True, not closes), data


def test_an_answer_that_breaks_off_before_the_end_of_its_body_is_never_taken_for_whole():
    chance = random.Random(6)
    for _ in range(500):
        data, closes = well_formed(chance)
        if closes:
            continue
        end = data.rindex(b"\r\n0\r\n") + 5 if b"chunked" in data else len(data)
        try:
            response = Response(InPieces(data[: chance.randrange(end)], chance, closes=True))
            response.read(4096)
        except (OSError, http.client.HTTPException):
            continue
        assert (response.is_complete, response.leaves_connection_fit) == (False, False), data


@pytest.mark.parametrize("head", [b"Content-Length: 10", b"Transfer-Encoding: chunked\r\n\r\na"])
def test_a_body_that_is_longer_than_wanted_leaves_the_connection_unfit(head):
    data = b"HTTP/1.1 200 OK\r\n" + head + (b"\r\n" if head.endswith(b"a") else b"\r\n\r\n") + b"0123456789"

    response = Response(InPieces(data, random.Random(1), closes=False))

    assert (response.read(4), response.is_complete, response.leaves_connection_fit) == (b"0123", False, False)


@pytest.mark.parametrize(
    "rest",
    [b" chunked\r\n\r\n2\r\nok\r\n0\r\n", b" chunked\r\n\r\n  2\r\nok\r\n  0\r\n", b"\r\n\r\nok"],
    ids=["no last blank line", "padded sizes", "no coding named"],
)
def test_a_sloppy_answer_whose_body_has_a_clear_end_is_whole_but_its_connection_is_not_kept(rest):
    response = Response(InPieces(b"HTTP/1.1 200 OK\r\nTransfer-Encoding:" + rest, random.Random(1), closes=True))

    assert (response.read(4096), response.is_complete, response.leaves_connection_fit) == (b"ok", True, False)
