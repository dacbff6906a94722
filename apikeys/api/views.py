"""The base of every API view: it identifies the caller, enters its city, counts the use and authorizes."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import Any, ClassVar, TypeVar

from django.core.exceptions import ValidationError
from django.db.models import Model, QuerySet
from django.http import Http404, HttpRequest, HttpResponseBase
from django.utils.functional import cached_property
from rest_framework.request import Request
from rest_framework.serializers import BaseSerializer
from rest_framework.viewsets import GenericViewSet

from apikeys.api.errors import handle_exception
from apikeys.api.idempotency import Idempotency
from apikeys.api.media import MAX_BODY_BYTES, parse_body, read_body
from apikeys.api.queries import check_query, declared_parameters
from apikeys.auth.authorization import Needs, authorize
from apikeys.auth.callers import Caller
from apikeys.auth.usage import WINDOW, Quota, count_use
from apikeys.models import IdempotentRequest
from tenants import products
from tenants.context import city_context
from tenants.errors import TooLarge
from tenants.ids import parse_public_id

M = TypeVar("M", bound=Model)

ANY_KEY: tuple[str, ...] = ()


class ApiViewSet(GenericViewSet[M]):
    scopes: ClassVar[Mapping[str, str | Sequence[str]]] = {}
    """Per action: a scope, several of which any will do, or `ANY_KEY`. An action without an entry never runs."""
    errors: ClassVar[Mapping[str, Sequence[str]]] = {}
    """Per action, for the API's description: error codes beyond the usual ones for its method."""
    wrapping: ClassVar[Mapping[str, int]] = {}
    """Per action: the levels of the body around a payload, which do not count towards its nesting."""
    variants: ClassVar[Mapping[type, type[BaseSerializer[Any]]]] = {}
    """For a subclass whose inherited POSTs answer with more fields: what takes the place of each `gives`."""
    needs_plan = True
    ordering: Sequence[str] = ("-id",)
    id_prefix = ""
    """Set where the id in the path is a prefixed UUID."""

    http_method_names = ["get", "head", "post", "patch", "delete"]
    lookup_url_kwarg: str = "id"
    lookup_value_regex = "[^/]+"

    caller: Caller

    @property
    def default_response_headers(self) -> dict[str, str]:
        """Only a 405 needs `Allow`."""
        return {} if self._is_routed else super().default_response_headers

    @property
    def _is_routed(self) -> bool:
        return self.action in self.action_map.values()

    @cached_property
    def _received(self) -> bytes | None:
        return read_body(self.request)

    @property
    def raw_body(self) -> bytes:
        if self._received is None:
            raise TooLarge(f"The body may be at most {MAX_BODY_BYTES:,} bytes long.")
        return self._received

    @cached_property
    def body(self) -> dict[str, Any]:
        """Use this and not `request.data`, which misses a chunked body."""
        return parse_body(self.raw_body, self.wrapping.get(self.action, 0))

    def validated(self, takes: type[BaseSerializer[Any]], *, partial: bool = False) -> dict[str, Any]:
        form = takes(data=self.body, context=self.get_serializer_context(), partial=partial)
        form.is_valid(raise_exception=True)
        return dict(form.validated_data)

    def validated_query(self, takes: type[BaseSerializer[Any]]) -> dict[str, Any]:
        query = takes(data=self.request.query_params)
        query.is_valid(raise_exception=True)
        return dict(query.validated_data)

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        with ExitStack() as self._until_answered:
            return super().dispatch(request, *args, **kwargs)

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        self.format_kwarg = None
        request.accepted_renderer, request.accepted_media_type = self.perform_content_negotiation(request)
        self.admit(request)
        if self._is_routed and request.META.get("QUERY_STRING"):
            check_query(request, declared_parameters(self))

    def admit(self, request: Request) -> None:
        """Take on the authenticated caller, or refuse it."""
        assert isinstance(request.auth, Caller)
        self.caller = request.auth
        self._until_answered.enter_context(city_context(self.caller.city_id))
        quota = count_use(self.caller)
        if self.caller.rate_limit:
            self.headers.update(_quota_headers(quota))
        if self._is_routed:
            authorize(self.caller, self.needs(), quota)

    def handle_exception(self, exc: Exception) -> Any:
        return handle_exception(exc)

    def get_object(self) -> M:
        """Unlike DRF's, this ignores the list's filters."""
        return find(self.get_queryset(), self.kwargs[self.lookup_url_kwarg], self.id_prefix, self.lookup_field)

    def recall(self, ids: Sequence[str]) -> Sequence[Any]:
        """Load the results of an earlier POST for its idempotent replay."""
        return in_order(self.get_queryset(), ids)

    def idempotency(self, key: str, request: bytes) -> Idempotency:
        caller = self.caller
        identity = {
            "municipality_id": caller.city_id,
            "application_id": caller.application_id,
            "livemode": caller.livemode,
        }
        return Idempotency(IdempotentRequest, identity, key, request)

    def variant_of(self, gives: type[BaseSerializer[Any]]) -> type[BaseSerializer[Any]]:
        return self.variants.get(gives, gives)

    def accepted_scopes(self) -> Sequence[str]:
        accepted = self.scopes[self.action]
        return [accepted] if isinstance(accepted, str) else accepted

    def needs(self) -> Needs:
        return Needs(
            self.accepted_scopes(),
            plan=self.needs_plan,
            check_content=self._check_readable_content,
            product=products.of_module(self.__module__),
        )

    def _check_readable_content(self) -> None:
        """A body that cannot be read is refused later: the plan and a used Idempotency-Key come first."""
        with suppress(ValidationError):
            self.check_scopes_of_content()

    def check_scopes_of_content(self) -> None:
        """Override where the scope depends on what the request names. Runs before a replay too."""


def find(rows: QuerySet[M], text: str, prefix: str = "", field: str = "pk") -> M:
    """The row that an id in the path names. A malformed id answers like an unknown one."""
    value = parse_public_id(prefix, text) if prefix else text
    with suppress(ValidationError, ValueError):  # not a UUID, or not a number
        if value is not None and (found := rows.filter(**{field: value}).first()) is not None:
            return found
    raise Http404


def in_order(rows: QuerySet[M], ids: Sequence[str]) -> list[M]:
    found = {str(row.pk): row for row in rows.filter(pk__in=ids)}
    if not found.keys() >= set(ids):
        raise Http404
    return [found[one] for one in ids]


def _quota_headers(quota: Quota) -> dict[str, str]:
    return {
        "RateLimit-Policy": f'"key";q={quota.limit};w={WINDOW}',
        "RateLimit": f'"key";r={quota.remaining};t={quota.seconds_left}',
        # Earlier drafts of the standard, which most client libraries read.
        "RateLimit-Limit": str(quota.limit),
        "RateLimit-Remaining": str(quota.remaining),
        "RateLimit-Reset": str(quota.seconds_left),
    }
