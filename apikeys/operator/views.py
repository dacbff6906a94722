"""The base of every view of the operator API."""

from collections.abc import Sequence
from typing import Any, ClassVar, TypeVar

from django.db.models import Model
from django.http import HttpRequest, HttpResponseBase
from rest_framework.authentication import BaseAuthentication
from rest_framework.request import Request

from apikeys.api.authentication import OPERATOR_CHECKED, fresh_check, token_in, unauthenticated
from apikeys.api.idempotency import Idempotency
from apikeys.api.views import ApiViewSet, find
from apikeys.operator.callers import Operator, identify_operator
from apikeys.operator.models import OperatorKey, OperatorRequest, OperatorRequestInCity
from apikeys.scopes import MissingScope
from tenants.cities import refuse_while_being_deleted
from tenants.context import all_cities, city_context
from tenants.models import Municipality

M = TypeVar("M", bound=Model)


class OperatorKeyAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[None, Operator]:
        check = fresh_check(request.META, OPERATOR_CHECKED)
        if operator := check.caller if check else identify_operator(token_in(request.META)):
            return None, operator
        raise unauthenticated("operator key")


class OperatorViewSet(ApiViewSet[M]):
    """Runs outside any city's context. Like the operator's own applications, it is exempt from plans and limits."""

    scope: ClassVar[str] = OperatorKey.Scope.MANAGE.value
    """For all its actions."""
    authentication_classes = [OperatorKeyAuthentication]
    http_method_names = [*ApiViewSet.http_method_names, "put"]
    needs_plan = False

    caller: Operator  # type: ignore[assignment]

    def accepted_scopes(self) -> Sequence[str]:
        return [self.scope]

    def admit(self, request: Request) -> None:
        assert isinstance(request.auth, Operator)
        self.caller = request.auth
        if self._is_routed and self.scope not in self.caller.scopes:
            raise MissingScope(self.scope)

    def idempotency(self, key: str, request: bytes) -> Idempotency:
        """All operator keys share them, so a repeat is also recognised after the key was replaced."""
        return Idempotency(OperatorRequest, {}, key, request)


class InCityViewSet(OperatorViewSet[M]):
    """For the routes below `cities/{slug}/`. Its actions run in that city's context, and are not given the slug."""

    city: Municipality

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        self._slug = kwargs.pop("slug")
        return super().dispatch(request, *args, **kwargs)

    def admit(self, request: Request) -> None:
        super().admit(request)
        if self._is_routed:
            with all_cities():
                self.city = find(Municipality.objects.all(), self._slug, field="slug")
            self._until_answered.enter_context(city_context(self.city))
            if request.method not in ("GET", "HEAD"):
                refuse_while_being_deleted(self.city)

    def idempotency(self, key: str, request: bytes) -> Idempotency:
        return Idempotency(OperatorRequestInCity, {}, key, request)
