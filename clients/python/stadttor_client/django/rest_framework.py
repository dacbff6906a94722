"""Guards views of Django REST framework with Stadttor's keys.

A view takes keys only if it has `required_scopes`: a list, or a dict of lists by HTTP method. So adding the
authentication class to a project's defaults opens none of its other views.
"""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import APIException, MethodNotAllowed
from rest_framework.permissions import BasePermission
from rest_framework.request import Request
from rest_framework.settings import api_settings
from rest_framework.throttling import BaseThrottle

from stadttor_client import Caller, Refused, StadttorError
from stadttor_client.django import conf

if TYPE_CHECKING:  # that module imports this one, when it is named in the settings
    from rest_framework.views import APIView

logger = logging.getLogger("stadttor_client")

_PASSED_ON = ("ratelimit", "retry-after", "www-authenticate")


@dataclass(frozen=True)
class KeyUser:
    """`request.user` for a key. It is none of the project's users, and has none of their permissions."""

    key_id: str
    is_authenticated = is_active = True
    is_anonymous = is_staff = is_superuser = False

    @property
    def pk(self) -> str:
        """For throttles. It is no number, so a query cannot take it for a user's id."""
        return f"key:{self.key_id}"

    def has_perm(self, *_arguments: Any) -> bool:
        return False

    has_perms = has_module_perms = has_perm


class KeyNotAccepted(APIException):
    """Not DRF's `AuthenticationFailed`, which becomes a 403 when the view lists sessions first."""

    def __init__(self, status: int, error: Mapping[str, Any]) -> None:
        super().__init__({"error": dict(error)})
        self.status_code = status


class StadttorAuthentication(BaseAuthentication):
    """Asks Stadttor once per request. `request.auth` is then a `Caller`."""

    def authenticate(self, request: Request) -> tuple[Any, Caller] | None:
        view = (request.parser_context or {}).get("view")
        if view is None or getattr(view, "required_scopes", None) is None or (key := self.key_of(request)) is None:
            return None
        if (scopes := _scopes_for(request, view)) is None:
            raise MethodNotAllowed(str(request.method))
        mode: Any = getattr(view, "key_mode", "live")
        try:
            caller = conf.key_checker().check(key, scopes=scopes, mode=mode, client_address=self.address_of(request))
        except StadttorError as error:
            if isinstance(error, Refused) and error.status in (401, 403, 429):
                _pass_on(error.headers, view)
                raise KeyNotAccepted(error.status, error.error) from None
            logger.error("A key for %s could not be checked: %s", type(view).__name__, error)
            if isinstance(error, Refused):  # such as for an unknown scope, which waiting will not mend
                mistake = {"code": "INTERNAL_ERROR", "message": "The key check is set up wrongly."}
                raise KeyNotAccepted(500, mistake) from error
            _pass_on({"retry-after": "5"}, view)
            unavailable = {"code": "UNAVAILABLE", "message": "The key cannot be checked at present. Try again."}
            raise KeyNotAccepted(503, unavailable) from error
        _pass_on(caller.headers, view)
        return self.user_for(caller), caller

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"

    def key_of(self, request: Request) -> str | None:
        """Override this if your customers send their keys in another way. None leaves it to the next class."""
        scheme, _space, key = str(request.META.get("HTTP_AUTHORIZATION", "")).partition(" ")
        return key.strip() if scheme.lower() == "bearer" else None

    def address_of(self, request: Request) -> str:
        # Until NUM_PROXIES is set, DRF believes whatever a client writes into X-Forwarded-For.
        address = request.META.get("REMOTE_ADDR") if api_settings.NUM_PROXIES is None else _ident(request)
        return str(address or "")

    def user_for(self, caller: Caller) -> Any:
        """Override this to make `request.user` one of your own users."""
        return KeyUser(caller.key_id)


class HasScopes(BasePermission):
    """Admits only keys, and only those with all the view's `required_scopes`."""

    def has_permission(self, request: Request, view: "APIView") -> bool:
        if request.successful_authenticator is None and type(self) in view.permission_classes:
            # The same form as every other refusal. Combined with `|`, it must leave the answer to the other permission.
            _pass_on({"www-authenticate": "Bearer"}, view)
            message = "Send a valid API key in the header `Authorization: Bearer <key>`."
            raise KeyNotAccepted(401, {"code": "UNAUTHENTICATED", "message": message})
        caller: Any = request.auth
        scopes = _scopes_for(request, view)
        return isinstance(caller, Caller) and scopes is not None and caller.scopes.issuperset(scopes)


_ident = BaseThrottle().get_ident


def _scopes_for(request: Request, view: "APIView") -> list[str] | None:
    scopes = getattr(view, "required_scopes", None)
    if isinstance(scopes, Mapping):
        scopes = scopes.get(request.method, scopes.get("GET") if request.method in ("HEAD", "OPTIONS") else None)
    if scopes is None:
        return None
    return [scopes] if isinstance(scopes, str) else list(scopes)


def _pass_on(headers: Mapping[str, str], view: "APIView") -> None:
    """DRF adds a view's `headers` to whatever it answers."""
    view.headers.update({name: value for name, value in headers.items() if name.startswith(_PASSED_ON)})
