"""The address that `--bind` names."""

import os
import socket
from argparse import ArgumentTypeError
from typing import NamedTuple

from django.conf import settings
from django.core.management import CommandError, CommandParser


class Address(NamedTuple):
    host: str
    port: int

    @property
    def url(self) -> str:
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"http://[{host}]:{self.port}" if ":" in host else f"http://{host}:{self.port}"


def add_bind_argument(parser: CommandParser) -> None:
    parser.add_argument(
        "--bind", type=_address, default="127.0.0.1:8000", metavar="HOST:PORT", help="default: %(default)s"
    )


def claim(address: Address) -> None:
    """Refuse a port that is in use: granian would share it with another server without a word."""
    try:
        family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
        socket.create_server(address, family=family).close()
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise CommandError(f"Cannot listen on {address.url}: {reason}. Choose another address with --bind.") from error
    if not settings.STADTTOR_BASE_URL:  # links in mail lead to this server
        settings.STADTTOR_BASE_URL = address.url
        settings.ALLOWED_HOSTS.append(address.host)


def is_listening(address: Address) -> bool:
    try:
        socket.create_connection(address, timeout=1).close()
    except OSError:
        return False
    return True


def _address(text: str) -> Address:
    host, _colon, port = text.rpartition(":")
    try:
        if not (host and port.isdecimal() and 0 < int(port) < 65536):
            raise ValueError
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return Address(str(socket.getaddrinfo(host.strip("[]"), None, family)[0][4][0]), int(port))
    except (ValueError, OSError):
        raise ArgumentTypeError(f"{text!r} is not an address such as 127.0.0.1:8000") from None
