"""The networks from which a key may be used. An empty list allows every address."""

import socket
from collections.abc import Iterable, Sequence
from ipaddress import IPv4Network, IPv6Network, collapse_addresses, ip_interface, ip_network
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from tenants.client_addresses import Address

MAX_NETWORKS = 100
_MAPPED_IPV4 = IPv6Network("::ffff:0:0/96")


def clean(texts: Iterable[str]) -> list[str]:
    """Checked, in CIDR notation, and each once. A single address is a network too."""
    given = list(texts)
    if len(given) > MAX_NETWORKS:
        raise _refusal(_("A key may have at most %(n)d networks.") % {"n": MAX_NETWORKS})
    return list(dict.fromkeys(str(_network_in(text)) for text in given))


def allow(networks: Sequence[str], address: Address | None) -> bool:
    """`networks` are as `clean` gives them."""
    return not networks or (address is not None and _lies_in_any(address, networks))


def _lies_in_any(address: Address, networks: Sequence[str]) -> bool:
    """`ip_network` takes ten times as long, on each request, and the networks of all keys are too many to cache."""
    number, bits, is_ipv6 = int(address), address.max_prefixlen, address.version == 6
    family = socket.AF_INET6 if is_ipv6 else socket.AF_INET
    for network in networks:
        first, _slash, length = network.partition("/")
        if (":" in first) == is_ipv6:
            differing = number ^ int.from_bytes(socket.inet_pton(family, first))
            if not differing >> (bits - int(length)):
                return True
    return False


def cover(outer: Sequence[str], inner: Sequence[str]) -> bool:
    """Whether `outer` allows every address that `inner` does."""
    joined: list[Any] = []
    for version in (4, 6):
        same_version: list[Any] = [one for one in _spelled_out(outer) if one.version == version]
        joined += collapse_addresses(same_version)
    return all(
        any(wide.version == narrow.version and wide.supernet_of(narrow) for wide in joined)
        for narrow in _spelled_out(inner)
    )


def _spelled_out(networks: Sequence[str]) -> list[IPv4Network | IPv6Network]:
    return [ip_network(one) for one in networks or ("0.0.0.0/0", "::/0")]


def _network_in(text: str) -> IPv4Network | IPv6Network:
    try:
        given = ip_interface(text.strip())
    except ValueError:
        given = None
    if given is None or "%" in text:
        raise _refusal(_("“%(text)s” is not an address or a network such as 192.0.2.0/24.") % {"text": text[:100]})
    network = given.network
    if given.ip != network.network_address:  # a typing mistake must not open more than was meant
        message = _("Write “%(text)s” as %(network)s for the whole network, or as %(address)s for that address alone.")
        raise _refusal(message % {"text": text, "network": network, "address": given.ip})
    if isinstance(network, IPv6Network) and network.subnet_of(_MAPPED_IPV4):  # callers' addresses are unwrapped too
        return IPv4Network((network.network_address.ipv4_mapped, network.prefixlen - _MAPPED_IPV4.prefixlen))
    return network


def _refusal(message: str) -> ValidationError:
    return ValidationError({"allowed_networks": message})
