"""The load generator. It shares the cores with the system, so it only writes prepared bytes and keeps the answers.

wrk is no use here: it cannot send each request exactly once, keep a pace, or say when it sent which.
"""

import asyncio
import json
import re
import time
from typing import NamedTuple
from urllib.parse import urlsplit

import uvloop

CONNECTIONS = 32
_LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)")


class Request(NamedTuple):
    path: str
    key: str
    body: dict
    header: str = ""
    """A further one, as a line with its end."""


class Answer(NamedTuple):
    sent_at: float
    answered_at: float
    body: bytes


def post_all(url, requests, per_second=None):
    """The answers in the order of the requests, and the share of a core that sending them took."""
    address = urlsplit(url)
    messages = [_message(address.netloc, request) for request in requests]
    clock, cpu = time.perf_counter(), time.process_time()
    answers = uvloop.run(_post_all(address, messages, per_second))
    return answers, (time.process_time() - cpu) / (time.perf_counter() - clock)


def _message(host, request):
    body = json.dumps(request.body, ensure_ascii=False).encode()
    return (
        f"POST {request.path} HTTP/1.1\r\nHost: {host}\r\nAuthorization: Bearer {request.key}\r\n{request.header}"
        f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
    ).encode() + body


async def _post_all(address, messages, per_second):
    answers, waiting, start = [None] * len(messages), enumerate(messages), time.time()

    async def connection():
        reader, writer = await asyncio.open_connection(address.hostname, address.port)
        for n, message in waiting:
            sent_at = await _wait_until(start + n / per_second) if per_second else time.time()
            if reader.at_eof():  # the server has closed an idle connection
                writer.close()
                reader, writer = await asyncio.open_connection(address.hostname, address.port)
            writer.write(message)
            body = await _read_answer(reader)
            answers[n] = Answer(sent_at, time.time(), body)
        writer.close()

    async with asyncio.timeout(1800):
        await asyncio.gather(*(connection() for _ in range(CONNECTIONS)))
    return answers


async def _wait_until(due):
    """A request that found no free connection counts from when it was due, or a slow server would look better."""
    if (early := due - time.time()) <= 0:
        return due
    await asyncio.sleep(early)
    return time.time()


async def _read_answer(reader):
    head = (await reader.readuntil(b"\r\n\r\n")).lower()
    length = _LENGTH.search(head)
    assert length, f"an answer without Content-Length: {head}"
    body = await reader.readexactly(int(length[1]))
    assert head.startswith(b"http/1.1 2"), head + body
    return body
