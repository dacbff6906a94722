"""Follows the feed, and prints or forwards each event."""

import argparse
import base64
import hmac
import os
import re
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NoReturn
from urllib.parse import urlsplit

import requests

from project.listen.client import Api, Description, Event, Expired, Me, Page, Stop
from project.listen.forwarding import Forwarder
from project.listen.output import note, print_line, say
from project.listen.state import StateFile
from webhooks.destinations.http.profiles import PROFILES, SECRET_PREFIX, Secret
from webhooks.destinations.interface import Message

_POLL_SECONDS = 1
_SECRET = re.compile(SECRET_PREFIX + r"([A-Za-z0-9+/]{4}){8,}([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?")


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
    if not re.fullmatch(r"[!-~]+", key):
        raise Stop("Put your API key into the environment variable STADTTOR_API_KEY.")
    api = Api(options.url, key)
    state = StateFile(options.state) if options.state else None
    # A bridge that has run before may start before its network does. On a first run, the URL is more likely wrong.
    get = api.get_patiently if state and state.place else api.get
    me = get("me", Me)
    kept_profile = ""
    if state and state.place:
        state.check_belongs_to(me)
        after, kept_profile = state.place.after, state.place.profile
        note(f"Going on after {after or 'the start'}, as {state.path} says.")
    else:
        after = _starting_point(api, options.after)
    server = get("openapi.json", Description).info
    profile_name = options.profile or kept_profile or server.default_profile
    if not (profile := PROFILES.get(profile_name)):
        raise Stop(f"This version does not know the profile {profile_name!r}. Upgrade it, or give --profile.")
    if state:
        state.save(me, after, profile_name)  # so that what is published from now on is kept for it
    forwarder = None
    if options.forward_to:
        forwarder = Forwarder(options.forward_to, profile, server.brand, _secret(key), insists=state is not None)
    note(f"Listening for {'live' if me.livemode else 'test'} events of {me.municipality.slug}. Stop with Ctrl-C.")
    for event in _follow(api, after):
        data = bytes(event.data).decode()
        message = Message(event.id, event.type, event.livemode, event.created_at, me.municipality.id, data)
        if forwarder:
            forwarder.forward(message)
        else:
            print_line(profile.body(message))
        if state:
            state.save(me, event.id, profile_name)


def _starting_point(api: Api, after: str | None) -> str | None:
    if after is None:
        return next((event.id for event in api.get("events", Page, latest="true").data), None)
    after = None if after == "start" else after
    api.get("events", Page, after=after, limit=1)  # so that a wrong id or scope is reported at once
    return after


def _follow(api: Api, after: str | None) -> Iterator[Event]:
    while True:
        try:
            page = api.get_patiently("events", Page, after=after)
        except Expired:
            note("The last event is past retention, so some may be missing. Going on with the oldest that is kept.")
            after = None
        else:
            yield from page.data
            after = page.data[-1].id if page.data else after
            if not page.has_more:
                time.sleep(_POLL_SECONDS)


def _secret(key: str) -> Secret:
    """The same on every run, so that the receiver is set up once. One made from the key reveals nothing of it."""
    if text := os.environ.get("STADTTOR_SIGNING_SECRET", "").strip():
        if not _SECRET.fullmatch(text):
            raise Stop("STADTTOR_SIGNING_SECRET must be whsec_ followed by at least 24 bytes in base64.")
    else:
        text = SECRET_PREFIX + base64.b64encode(hmac.digest(key.encode(), b"stadttor listen", "sha256")).decode()
        say(f"Signing secret: {text}")
    return Secret(text)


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
    parser.add_argument("--profile", choices=list(PROFILES), help="default: the state file's, or the server's")
    parser.add_argument("--after", metavar="EVENT", help="an event's id, or `start` for all kept; default: from now on")
    parser.add_argument(
        "--state",
        type=Path,
        metavar="FILE",
        help="keep the place in this file and go on from there, whatever --after says; "
        "repeat each forwarded event until the receiver answers 2xx",
    )
    return parser


def _url(text: str) -> str:
    try:
        if urlsplit(text).scheme in ("http", "https") and requests.Request("GET", text).prepare():
            return text
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a whole URL, such as http://127.0.0.1:8000")
