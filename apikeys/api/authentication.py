from rest_framework.authentication import BaseAuthentication
from rest_framework.request import Request

from apikeys.api.errors import ApiError
from apikeys.auth.callers import Caller, identify


class KeyAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[None, Caller]:
        scheme, _space, token = request.META.get("HTTP_AUTHORIZATION", "").partition(" ")
        if scheme.lower() == "bearer" and (caller := identify(token.strip(" "))):
            return None, caller
        # One answer for every cause, so that nobody can probe which keys exist.
        raise ApiError(
            "UNAUTHENTICATED",
            "Send a valid API key in the header `Authorization: Bearer <key>`.",
            headers={"WWW-Authenticate": "Bearer"},
        )
