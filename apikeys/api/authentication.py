from rest_framework.authentication import BaseAuthentication
from rest_framework.request import Request

from apikeys.api.errors import ApiError
from apikeys.auth.callers import Caller, identify


def caller_in(authorization: str) -> Caller | None:
    scheme, _space, token = authorization.partition(" ")
    return identify(token.strip(" ")) if scheme.lower() == "bearer" else None


class KeyAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[None, Caller]:
        if caller := caller_in(request.META.get("HTTP_AUTHORIZATION", "")):
            return None, caller
        # One answer for every cause, so that nobody can probe which keys exist.
        raise ApiError(
            "UNAUTHENTICATED",
            "Send a valid API key in the header `Authorization: Bearer <key>`.",
            headers={"WWW-Authenticate": "Bearer"},
        )
