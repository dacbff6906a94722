"""The text of a key: `<prefix>_<live|test|op>_<id>_<secret>`, or whatever another system issued."""

import re
import secrets
from collections.abc import Iterable

from django.utils.crypto import get_random_string

from tenants.encryption.digests import plain_digest

# Any prefix matches, so that keys issued under an earlier one keep working.
_TOKEN = re.compile(r"[A-Za-z0-9]{1,16}_(?:live|test)_([0-9a-f]{16})_[A-Za-z0-9]{43}")
_OPERATOR_TOKEN = re.compile(r"[A-Za-z0-9]{1,16}_op_([0-9a-f]{16})_[A-Za-z0-9]{43}")
_ANY_FORMAT = re.compile(r"[!-~]{16,512}")

digest = plain_digest
"""By which a key is found."""


def new_key_id() -> str:
    return secrets.token_hex(8)


def new_token(public_part: str) -> str:
    return f"{public_part}_{get_random_string(43)}"


def key_id_in(token: str) -> str | None:
    found = _TOKEN.fullmatch(token)
    return found[1] if found else None


def operator_key_id_in(token: str) -> str | None:
    found = _OPERATOR_TOKEN.fullmatch(token)
    return found[1] if found else None


def could_be_key(text: str) -> bool:
    return bool(_ANY_FORMAT.fullmatch(text))


def by_digest(texts: Iterable[str]) -> dict[str, str]:
    """Those of the texts that are worth looking up."""
    return {digest(text): text for text in texts if could_be_key(text)}
