"""Follows the feed, and prints or forwards each event."""

import argparse
import base64
import hmac
import os
import re
import sys
import time
from collections.abc import Iterator, Sequence
from typing import NoReturn
from urllib.parse import urlsplit

import requests

from project.listen.client import RETRY_SECONDS, Api, Description, Event, Expired, Me, Page, Stop
from webhooks.destinations.http.profiles import DEFAULT_PROFILE, PROFILES, SECRET_PREFIX, Profile, Secret, Signing
from webhooks.destinations.interface import Message

_POLL_SECONDS = 1


def main(arguments: Sequence[str]) -> None:
    options = _parser().parse_args(arguments)
    try:
        _listen(options, os.environ.get("STADTTOR_API_KEY", "").strip())
    except Stop as error:
        sys.exit(f"stadttor listen: {error}")
    except requests.RequestException as error:
        sys.exit(f"stadttor listen: {options.url} cannot be reached ({type(error).__name__}).")
    except (KeyboardInterrupt, BrokenPipeError):
        pass


def _listen(options: argparse.Namespace, key: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9_]+", key):
        raise Stop("Put your API key into the environment variable STADTTOR_API_KEY.")
    api, profile, secret = Api(options.url, key), PROFILES[options.profile], _secret_for(key)
    me = api.get("me", Me)
    after = _starting_point(api, options.after)
    if options.forward_to:
        brand = api.get("openapi.json", Description).info.brand
        print(f"Signing secret: {secret}", flush=True)
    _note(f"Listening for {'live' if me.livemode else 'test'} events of {me.municipality.slug}. Stop with Ctrl-C.")
    for event in _follow(api, after):
        data = bytes(event.data).decode()
        message = Message(event.id, event.type, event.livemode, event.created_at, me.municipality.id, data)
        if options.forward_to:
            result = _forward(options.forward_to, message, profile, brand, Secret(secret))
            print(message.created_at, message.id, message.type, "->", result, flush=True)
        else:
            sys.stdout.buffer.write(profile.body(message) + b"\n")
            sys.stdout.flush()


def _starting_point(api: Api, after: str | None) -> str | None:
    if after is None:
        return next((event.id for event in api.get("events", Page, latest="true").data), None)
    after = None if after == "start" else after
    api.get("events", Page, after=after, limit=1)  # so that a wrong id or scope is reported at once
    return after


def _follow(api: Api, after: str | None) -> Iterator[Event]:
    while True:
        try:
            page = api.get("events", Page, after=after)
        except Expired:
            _note("The last event is past retention. Going on with the oldest that is kept.")
            after = None
        except requests.RequestException as error:
            _note(f"The server cannot be reached ({type(error).__name__}). Trying again.")
            time.sleep(RETRY_SECONDS)
        else:
            yield from page.data
            after = page.data[-1].id if page.data else after
            if not page.has_more:
                time.sleep(_POLL_SECONDS)


def _forward(url: str, message: Message, profile: Profile, brand: str, secret: Secret) -> str:
    """Waits for a receiver that is down, as one under development often is."""
    body = profile.body(message)
    with requests.Session() as session:
        session.trust_env = False
        while True:
            headers = profile.headers(message, body, Signing(brand, [secret], int(time.time())))
            try:
                answer = session.post(
                    url, body, headers=headers, timeout=profile.deadline, allow_redirects=False, stream=True
                )
            except requests.Timeout:
                return f"no answer within {profile.deadline:g} s"
            except requests.ConnectionError as error:
                _note(f"The receiver cannot be reached ({type(error).__name__}). Trying {message.id} again.")
                time.sleep(RETRY_SECONDS)
            else:
                answer.close()
                return str(answer.status_code)


def _secret_for(key: str) -> str:
    """The same on every run, so that the receiver is set up once. It reveals nothing of the key."""
    return SECRET_PREFIX + base64.b64encode(hmac.digest(key.encode(), b"stadttor listen", "sha256")).decode()


def _note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}\n")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        "stadttor listen",
        description="Follow the event feed with the key in STADTTOR_API_KEY. Prints each event as a line of JSON, "
        "or forwards it, signed like a real webhook.",
    )
    parser.add_argument("--url", required=True, type=_url, metavar="BASE", help="such as https://api.example.org")
    parser.add_argument("--forward-to", type=_url, metavar="URL", help="such as http://127.0.0.1:9000/webhooks")
    parser.add_argument("--profile", choices=list(PROFILES), default=DEFAULT_PROFILE, help="default: %(default)s")
    parser.add_argument("--after", metavar="EVENT", help="an event's id, or `start` for all kept; default: from now on")
    return parser


def _url(text: str) -> str:
    try:
        if urlsplit(text).scheme in ("http", "https") and requests.Request("GET", text).prepare():
            return text
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a whole URL, such as http://127.0.0.1:8000")
