"""Where a request comes from."""

from collections.abc import Mapping
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import Any

from django.conf import settings

Address = IPv4Address | IPv6Address


@lru_cache(maxsize=4096)
def _parse(text: str) -> Address:
    return ip_address(text)


def parse_address(text: str) -> Address | None:
    """A socket that listens on IPv6 reports an IPv4 client as ::ffff:192.0.2.1."""
    try:
        address = _parse(text.strip().partition("%")[0])
    except ValueError:
        return None
    return (isinstance(address, IPv6Address) and address.ipv4_mapped) or address


def address_of(environ: Mapping[str, Any]) -> Address | None:
    """An https base URL means a proxy in front. Only the last forwarded address is the proxy's own word."""
    peer = parse_address(environ.get("REMOTE_ADDR", ""))
    if peer and settings.SECURE_PROXY_SSL_HEADER and not peer.is_global and "HTTP_X_FORWARDED_FOR" in environ:
        return parse_address(environ["HTTP_X_FORWARDED_FOR"].rpartition(",")[2])
    return peer
