"""The address rule: where a webhook may go. Saving, testing and sending all ask here."""

import re
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import NamedTuple
from urllib.parse import quote

from django.conf import settings
from django.core.exceptions import ValidationError
from django.utils.translation import gettext_lazy as _
from urllib3.util import parse_url

MAX_URL_LENGTH = 2048
_SECONDS_TO_RESOLVE_ON_SAVE = 3

# Only 2000::/3 is routed. These parts of it wrap IPv4 addresses or are not meant for the internet.
_GLOBAL_IPV6 = ip_network("2000::/3")
_SPECIAL = [ip_network(n) for n in ("2001::/23", "2002::/16", "3fff::/20", "192.0.0.0/24", "192.88.99.0/24")]
_HOST_NAME = re.compile(r"([a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}\.?")
_NEEDS_ENCODING = re.compile(r"[^A-Za-z0-9._~!$&'()*+,;=:@/?%-]|%(?![0-9A-Fa-f]{2})")  # by RFC 3986
_ENDS_IN_A_NUMBER = re.compile(r"(.*\.)?([0-9]+|0x[0-9a-f]*)\.?")

_asks_name_server: ContextVar[bool] = ContextVar("asks_name_server", default=True)


class AddressRefused(ValidationError):
    pass


class CheckedUrl(str):
    """It has just passed `check_url`, and is not looked up again."""


class Url(NamedTuple):
    scheme: str
    host: str
    port: int
    path: str
    """With the query, as it was saved."""


@lru_cache(maxsize=4096)
def parse(url: str) -> Url:
    """Refuses every spelling on which URL parsers disagree."""
    if len(url) > MAX_URL_LENGTH:
        raise AddressRefused(_("The URL may be at most %(n)d characters long.") % {"n": MAX_URL_LENGTH})
    if not url.isprintable() or " " in url or "\\" in url:
        raise AddressRefused(_("The URL must not contain spaces, control characters or backslashes."))
    if re.match(r"[^/]*//[^/?#]*@", url):
        raise AddressRefused(_("The URL must not contain a login. Use a custom header instead."))
    try:
        parts = parse_url(url)
    except ValueError:
        parts = parse_url("")
    if parts.scheme not in ("http", "https") or not parts.host or parts.port == 0:
        raise AddressRefused(_("Give a whole URL, such as https://example.org/webhooks."))
    host = parts.host.strip("[]")
    is_name = _HOST_NAME.fullmatch(host) and len(host) <= 253 and not _ENDS_IN_A_NUMBER.fullmatch(host)
    if not is_name and not _literal(host):
        raise AddressRefused(_("The host must be a name, or an IP address written in the usual way."))
    # `check_url` refuses what has to be encoded, but version 1.0.0 saved it.
    path = _NEEDS_ENCODING.sub(lambda found: quote(found[0]), _path_of(url))
    return Url(parts.scheme, host, parts.port or (443 if parts.scheme == "https" else 80), path)


def check_url(url: str) -> CheckedUrl:
    """For saving. An https host that does not resolve yet may be saved: each connection is checked anyway."""
    if isinstance(url, CheckedUrl):
        return url
    scheme, host, _port, _path = parse(url)
    if found := _NEEDS_ENCODING.search(_path_of(url)):
        raise AddressRefused(
            _("The URL is sent exactly as it is saved, so write “%(character)s” in it as %(encoded)s.")
            % {"character": found[0], "encoded": quote(found[0])}
        )
    if _asks_name_server.get() or _literal(host) or host == "localhost":
        with suppress(OSError):
            resolve(scheme, host, _SECONDS_TO_RESOLVE_ON_SAVE)
            return CheckedUrl(url)
    if scheme == "http":
        raise _needs_https()
    return CheckedUrl(url)


@contextmanager
def without_name_server() -> Iterator[None]:
    """For saving thousands of URLs: `check_url` takes every name for one that does not resolve yet."""
    token = _asks_name_server.set(False)
    try:
        yield
    finally:
        _asks_name_server.reset(token)


def resolve(scheme: str, host: str, seconds: float) -> list[str]:
    """The host's addresses, if every one is allowed. Connect to these, and never resolve again."""
    addresses = look_up(host, seconds)
    for address in addresses:
        _check(scheme, ip_address(address))
    return addresses


def _path_of(url: str) -> str:
    """Cut out of the text, because a parser would tidy it up."""
    after_host = re.sub(r"^[^/]*//[^/?#]*", "", url).partition("#")[0]
    return "/" + after_host.removeprefix("/")


def _check(scheme: str, address: IPv4Address | IPv6Address) -> None:
    allowed = any(address in network for network in settings.STADTTOR_ALLOWED_NETWORKS)
    if not allowed and not _is_public(address):
        raise AddressRefused(_("The host is not a public address. Only the operator can allow private networks."))
    if scheme == "http" and not (allowed and address.is_loopback):
        raise _needs_https()


def _needs_https() -> AddressRefused:
    return AddressRefused(_("The URL must start with https://."))


def _is_public(address: IPv4Address | IPv6Address) -> bool:
    if address.version == 6 and address not in _GLOBAL_IPV6:
        return False
    return address.is_global and not address.is_multicast and not any(address in network for network in _SPECIAL)


def _literal(host: str) -> bool:
    with suppress(ValueError):
        ip_address(host)
        return "%" not in host
    return False


def look_up(host: str, seconds: float) -> list[str]:
    """`getaddrinfo` has no timeout, so it runs on a thread that can be left behind."""
    if _literal(host):
        return [host]
    answer: Future[list[str]] = Future()

    def ask() -> None:
        try:
            found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
            answer.set_result(list(dict.fromkeys(str(entry[4][0]) for entry in found)))
        except OSError as error:
            answer.set_exception(error)

    threading.Thread(target=ask, daemon=True).start()
    try:
        return answer.result(seconds)
    except TimeoutError:
        raise socket.gaierror(socket.EAI_AGAIN, "The name server did not answer in time") from None
