"""Loaded by schemathesis: keeps URLs on loopback, and steers some requests to objects that exist."""

import json
import os
import zlib

import schemathesis

KNOWN = json.loads(os.environ["KNOWN_OBJECTS"])
# Loopback, or refused before any look-up. No worker runs, so not even the first two are connected to.
URLS = ["http://127.0.0.1:9/hook", "https://127.0.0.1:9/ä?x=%00", "", "ftp://127.0.0.1", "http://[", "http://127.1/"]


@schemathesis.hook
def before_call(context, case, kwargs):
    turn = zlib.crc32(ascii([case.path_parameters, case.query, case.body]).encode())  # repeats with the seed
    if isinstance(case.body, dict) and isinstance(case.body.get("url"), str):
        case.body["url"] = URLS[turn % len(URLS)]
    elif isinstance(case.body, bytes | str) and "url" in ascii(case.body):
        case.body = b"{"
    if isinstance(case.body, dict) and isinstance(auth := case.body.get("auth"), dict) and "token_url" in auth:
        auth["token_url"] = URLS[turn % len(URLS)]
    known = KNOWN.get(case.path.removeprefix("/cities/{slug}/").lstrip("/").split("/")[0], {})
    if case.path.startswith("/cities/{slug}/") and turn % 10:
        case.path_parameters["slug"] = KNOWN["cities"]["slug"]
    if turn % 5 < 3 and case.method.upper() != "DELETE":
        for part in (case.path_parameters, case.query, case.body):
            if isinstance(part, dict):
                part.update({name: known[name] for name in part.keys() & known.keys()})
