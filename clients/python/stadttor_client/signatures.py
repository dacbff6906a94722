"""Verifying a webhook."""

import base64
import hmac
import re
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol

_BASE64_SECRET = re.compile(r"whsec_(?=.)((?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?)")


class Headers(Protocol):
    def items(self) -> Iterable[tuple[str, str]]: ...


class _Claim(NamedTuple):
    """The signatures that came, and how a genuine one is made."""

    prefix: str
    signatures: list[str]
    key_of: Callable[[str], bytes] = str.encode
    encode: Callable[[bytes], str] = bytes.hex


def verify_webhook(
    body: bytes | str,
    header: Headers | str | None,
    secret: str | Iterable[str],
    *,
    tolerance: float = 300,
    now: float | None = None,
) -> bool:
    """Whether the body, as it arrived, was signed with one of the secrets within `tolerance` seconds of `now`.

    `header` is all the request's headers, which works for every profile. It may also be the value of
    `Stadttor-Signature`, or that of `X-Signature`, which covers no time.

    Nothing that a sender does raises an error. A missing secret or a parsed body raises `TypeError`.
    """
    secrets = [secret] if isinstance(secret, str) else list(secret or ())
    if not secrets or not all(isinstance(one, str) and one for one in secrets):
        raise TypeError("The webhook secret is missing or empty. Pass a str, or a list of them.")
    if not isinstance(body, str | bytes | bytearray | memoryview):
        raise TypeError("The body must be the bytes that arrived. Verify it before anything parses it as JSON.")
    content = _utf8(body) if isinstance(body, str) else bytes(body)
    present = time.time() if now is None else now

    def is_recent(stamp: str) -> bool:
        return bool(re.fullmatch("[0-9]{1,15}", stamp)) and abs(present - int(stamp)) <= tolerance

    if header is None or isinstance(header, str):
        text = header or ""
        claim = _simple_claim(text, content) if text.startswith("sha256=") else _timestamped_claim(text, is_recent)
    else:
        claim = _standard_claim(header, is_recent)
    if claim is None:
        return False
    signed = _utf8(claim.prefix) + content
    expected = [claim.encode(hmac.digest(claim.key_of(one), signed, "sha256")).encode() for one in secrets]
    return any(hmac.compare_digest(ours, _utf8(theirs)) for ours in expected for theirs in claim.signatures)


def _standard_claim(headers: Headers, is_recent: Callable[[str], bool]) -> _Claim | None:
    values = {name.lower(): value for name, value in headers.items()}
    message_id, stamp, signatures = (values.get(f"webhook-{name}", "") for name in ("id", "timestamp", "signature"))
    # With a dot in the id, the border between id, time and body could be moved.
    if not message_id or "." in message_id or not is_recent(stamp):
        return None
    return _Claim(f"{message_id}.{stamp}.", _after("v1,", signatures.split(" ")), _standard_key, _base64)


def _timestamped_claim(header: str, is_recent: Callable[[str], bool]) -> _Claim | None:
    parts = [part.strip() for part in header.split(",")]
    stamps = _after("t=", parts)
    if len(stamps) != 1 or not is_recent(stamps[0]):
        return None
    return _Claim(f"{stamps[0]}.", _after("v1=", parts))


def _simple_claim(header: str, body: bytes) -> _Claim | None:
    # The other signatures cover a time or an id followed by the body. Without this check, a recorded one would pass
    # here for ever, with that whole text as the body.
    return _Claim("", _after("sha256=", [header])) if body.startswith((b"{", b"[")) else None


def _standard_key(secret: str) -> bytes:
    encoded = _BASE64_SECRET.fullmatch(secret)
    return base64.b64decode(encoded[1]) if encoded else secret.encode()


def _after(prefix: str, parts: list[str]) -> list[str]:
    return [part.removeprefix(prefix) for part in parts if part.startswith(prefix)]


def _base64(digest: bytes) -> str:
    return base64.b64encode(digest).decode()


def _utf8(text: str) -> bytes:
    return text.encode(errors="surrogatepass")  # servers hand over undecodable bytes as surrogates
