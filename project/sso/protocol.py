"""OpenID Connect's authorization code flow with PKCE. joserfc verifies the ID token.

Requests go through the webhooks' transport, so the address rule and the egress proxy hold for them too.
"""

import base64
import hashlib
from contextlib import suppress
from typing import Any, TypeGuard, TypeVar
from urllib.parse import urlencode, urlsplit

import msgspec
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.utils.encoding import iri_to_uri
from django.utils.translation import gettext as _
from joserfc import jws, jwt
from joserfc.errors import ClaimError, JoseError
from joserfc.jwk import KeySet

from tenants.accounts.admission import Identity
from tenants.models import IdentityProvider
from webhooks.destinations.http import addresses, oauth2, transport
from webhooks.destinations.interface import Failure

SECONDS_PER_REQUEST = 10

_DISCOVERY = "/.well-known/openid-configuration"
_ALGORITHMS = [f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)]
_CLOCK_SKEW_SECONDS = 120

T = TypeVar("T")


class ProviderError(ValidationError):
    """The provider gave no usable answer. The message names the cause."""


class Metadata(msgspec.Struct):
    issuer: str
    authorization_endpoint: str
    token_endpoint: str
    jwks_uri: str
    userinfo_endpoint: str = ""
    token_endpoint_auth_methods_supported: list[str] = msgspec.field(default_factory=list)


class _Tokens(msgspec.Struct):
    id_token: str
    access_token: str = ""


class _Refusal(msgspec.Struct):
    error: str


def discover(typed: str) -> Metadata:
    """Takes the issuer, with or without a last slash, or the address of its discovery document."""
    issuer = typed.removesuffix(_DISCOVERY).rstrip("/")
    found = _ask(Metadata, "GET", addresses.check_url(issuer + _DISCOVERY))
    if "{tenantid}" in found.issuer:
        raise ProviderError(_("This address serves every Microsoft tenant. Put your own tenant ID into it."))
    if found.issuer.rstrip("/") != issuer:
        raise ProviderError(_("The provider calls itself “%(issuer)s”. Enter that.") % {"issuer": found.issuer[:200]})
    for url in filter(None, [found.token_endpoint, found.jwks_uri, found.userinfo_endpoint]):
        addresses.check_url(url)
    # Only browsers go to this one, so it may lie in the town hall's own network.
    if addresses.parse(found.authorization_endpoint)[0] not in ("https", urlsplit(issuer).scheme):
        raise ProviderError(_("The provider's sign-in page must use https."))
    return found


def authorization_url(provider: IdentityProvider, redirect_uri: str, *, state: str, nonce: str, verifier: str) -> str:
    challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).rstrip(b"=")
    query = {
        "response_type": "code",
        "client_id": provider.client_id,
        "redirect_uri": redirect_uri,
        "scope": provider.scopes,
        "state": state,
        "nonce": nonce,
        "code_challenge": challenge,
        "code_challenge_method": "S256",
    }
    endpoint = iri_to_uri(Metadata(**provider.metadata).authorization_endpoint)
    return f"{endpoint}{'&' if '?' in endpoint else '?'}{urlencode(query)}"


def identify(provider: IdentityProvider, redirect_uri: str, *, code: str, nonce: str, verifier: str) -> Identity:
    metadata = Metadata(**provider.metadata)
    form = {"grant_type": "authorization_code", "code": code, "redirect_uri": redirect_uri, "code_verifier": verifier}
    methods = metadata.token_endpoint_auth_methods_supported
    in_body = "client_secret_post" in methods and "client_secret_basic" not in methods
    headers, body = oauth2.token_request(form, provider.client_id, provider.client_secret, login_in_body=in_body)
    tokens = _ask(_Tokens, "POST", metadata.token_endpoint, headers, body)
    # The keys are read for each sign-in, so one that the provider has added or withdrawn counts at once.
    claims = _verified(tokens.id_token, _ask(dict[str, Any], "GET", metadata.jwks_uri), provider, nonce)

    are_groups_known = not _says_groups_are_left_out(claims, provider.groups_claim)
    uses_groups = provider.administrator_groups or provider.viewer_groups
    lacks_groups = are_groups_known and uses_groups and provider.groups_claim not in claims
    if metadata.userinfo_endpoint and (lacks_groups or not _email_in(claims)):
        try:
            claims = _user_info(metadata, tokens, claims["sub"]) | claims
        except ProviderError:  # the token alone is enough for an invited member
            are_groups_known = are_groups_known and not lacks_groups
    email = _email_in(claims)
    name = next(filter(_is_text, [email, claims.get("preferred_username"), claims["sub"]]))
    groups = _texts_in(claims.get(provider.groups_claim)) if are_groups_known else None
    return Identity(claims["sub"], str(name), email, groups)


def _verified(token: str, keys: Any, provider: IdentityProvider, nonce: str) -> dict[str, Any]:
    # Providers add headers of their own, which a verifier is meant to ignore.
    registry = jws.JWSRegistry(algorithms=_ALGORITHMS, strict_check_header=False)
    try:
        claims = jwt.decode(token, KeySet.import_key_set(keys), registry=registry).claims
    except (JoseError, ValueError, TypeError, LookupError, AttributeError, RecursionError):  # all are its own input
        raise ProviderError(_("The ID token is not signed with one of the provider's published keys.")) from None
    expected = jwt.JWTClaimsRegistry(
        leeway=_CLOCK_SKEW_SECONDS,
        iss={"essential": True, "value": provider.issuer},
        aud={"essential": True, "value": provider.client_id},
        azp={"value": provider.client_id},
        nonce={"essential": True, "value": nonce},
        sub={"essential": True},
        exp={"essential": True},
        iat={"essential": True},
    )
    try:
        expected.validate(claims)
    except ClaimError as error:
        raise _wrong_claim(error.claim) from None
    if not _is_text(claims["sub"]):
        raise _wrong_claim("sub")
    return claims


def _wrong_claim(name: str) -> ProviderError:
    return ProviderError(_("The ID token's claim “%(name)s” is missing or not valid.") % {"name": name})


def _says_groups_are_left_out(claims: dict[str, Any], groups_claim: str) -> bool:
    """Entra ID's two ways of saying that someone is in too many groups for a token."""
    elsewhere = claims.get("_claim_names")
    is_elsewhere = isinstance(elsewhere, dict) and groups_claim in elsewhere
    return groups_claim not in claims and (is_elsewhere or (groups_claim == "groups" and "hasgroups" in claims))


def _user_info(metadata: Metadata, tokens: _Tokens, subject: str) -> dict[str, Any]:
    if not (tokens.access_token.isascii() and tokens.access_token.isprintable()):
        raise _wrong_claim("access_token")
    info = _ask(dict[str, Any], "GET", metadata.userinfo_endpoint, {"Authorization": f"Bearer {tokens.access_token}"})
    if info.get("sub") != subject:
        raise _wrong_claim("sub")
    return info


def _email_in(claims: dict[str, Any]) -> str:
    """`email_verified` is not asked: Entra ID sends none, and the address decides nothing."""
    for name in ("email", "preferred_username"):
        if _is_text(value := claims.get(name)) and len(value) <= 150:
            with suppress(ValidationError):
                validate_email(value)
                return value.lower()
    return ""


def _texts_in(claim: object) -> list[str]:
    """Some providers send a single group without a list."""
    return [value for value in (claim if isinstance(claim, list) else [claim]) if _is_text(value)]


def _is_text(value: object) -> TypeGuard[str]:
    return isinstance(value, str) and 0 < len(value) <= 255 and value.isprintable()


def _ask(shape: type[T], method: str, url: str, headers: dict[str, str] | None = None, body: bytes = b"") -> T:
    headers = {"Accept": "application/json", **(headers or {})}
    answer = transport.fetch(method, url, headers=headers, body=body, seconds=SECONDS_PER_REQUEST)
    if isinstance(answer, Failure):
        cause = str(answer.label)
    elif answer.status != 200:
        cause = f"HTTP {answer.status}"
        with suppress(ValueError, msgspec.DecodeError, RecursionError):
            cause += f", {msgspec.json.decode(answer.body, type=_Refusal).error[:100]}"
    else:
        try:
            return msgspec.json.decode(answer.body, type=shape)
        except msgspec.ValidationError as error:
            cause = str(error)
        except (ValueError, msgspec.DecodeError, RecursionError):
            cause = _("The answer is not JSON")
    raise ProviderError(_("The request to %(url)s failed: %(cause)s") % {"url": url, "cause": cause})
