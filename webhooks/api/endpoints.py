"""`webhook_endpoints`: the application's endpoints in the key's mode, and their deliveries."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apikeys.api.pagination import list_response, page_size, read_cursor, write_cursor
from apikeys.api.posts import Post
from apikeys.api.views import ApiViewSet, find, in_order
from apikeys.auth.callers import Caller
from apikeys.scopes import MissingScope
from webhooks.api.check_serializers import CheckSerializer
from webhooks.api.deliveries import DeliveryQuery, DeliverySerializer, deliveries_with_type
from webhooks.api.endpoint_serializers import (
    EndpointChangeSerializer,
    EndpointSerializer,
    EndpointWithSecretSerializer,
    NewEndpointSerializer,
    RecoverySerializer,
    RotationSerializer,
    TestSerializer,
)
from webhooks.deliveries.log import matching
from webhooks.deliveries.ordering import skip_delivery
from webhooks.deliveries.recovery import recover_endpoint
from webhooks.deliveries.resending import retry_delivery, send_test
from webhooks.endpoints import editing
from webhooks.endpoints.receiver_check import start_check
from webhooks.endpoints.who_receives_what import Status
from webhooks.events import catalog
from webhooks.models import DELIVERY_PREFIX, ENDPOINT_PREFIX, Delivery, Endpoint
from webhooks.scopes import READ_WEBHOOKS, WRITE_WEBHOOKS


def endpoints_of(caller: Caller) -> QuerySet[Endpoint]:
    return Endpoint.existing().filter(application=caller.application_id, livemode=caller.livemode)


def may_manage(caller: Caller, endpoint: Endpoint) -> bool:
    return _max_scopes_of(endpoint) <= set(caller.granted_scopes)


def _max_scopes_of(endpoint: Endpoint) -> set[str]:
    return catalog.reading_scopes().intersection(endpoint.scopes)


class EndpointViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, ApiViewSet[Endpoint]):
    """The application's webhook endpoints in the key's mode, newest first."""

    scopes = {
        **dict.fromkeys(["list", "retrieve", "deliveries"], READ_WEBHOOKS),
        **dict.fromkeys(["create", "partial_update", "destroy", "retry", "skip", "test", "recover"], WRITE_WEBHOOKS),
        **dict.fromkeys(["check", "check_report", "rotate_secret", "expire_previous_secret"], WRITE_WEBHOOKS),
    }
    errors = dict.fromkeys(["list", "retrieve"], ("CONFLICT",))
    serializer_class = EndpointSerializer
    id_prefix = ENDPOINT_PREFIX

    def get_queryset(self) -> QuerySet[Endpoint]:
        return endpoints_of(self.caller).select_related("state")

    def recall(self, ids: Sequence[str]) -> Sequence[Any]:
        if self.detail:
            self._managed()
        gives_delivery = self.action in ("retry", "skip", "test")
        return in_order(deliveries_with_type(), ids) if gives_delivery else super().recall(ids)

    def check_scopes_of_content(self) -> None:
        patterns = self.body.get("events") if self.action in ("create", "partial_update") else None
        if isinstance(patterns, list):  # a longer list is refused anyway
            self._require_granted(catalog.named_scopes(str(one).strip() for one in patterns[: editing.MAX_PATTERNS]))

    @Post(takes=NewEndpointSerializer, gives=EndpointWithSecretSerializer, status=201)
    def create(self, data: dict[str, Any]) -> Endpoint:
        """Create an endpoint. It keeps this key's event-reading scopes as its maximum scopes."""
        caller = self.caller
        caller.require(*catalog.named_scopes(data.get("events", ())))  # which the plan must include, too
        return editing.create_endpoint(
            application_id=caller.application_id,
            livemode=caller.livemode,
            scopes=catalog.reading_scopes().intersection(caller.granted_scopes),
            actor=caller.actor,
            key_id=caller.key_id,
            **data,
        )

    @extend_schema(request=EndpointChangeSerializer)
    def partial_update(self, request: Request, id: str) -> Response:
        """Change an endpoint. A new host or port clears its custom headers; a newly named type adds its scope."""
        endpoint, data = self._managed(), self.validated(EndpointChangeSerializer, partial=True)
        self._require_granted(catalog.reading_scopes().intersection(data.get("scopes", [])))
        self.caller.require(*catalog.named_scopes(set(data.get("events", ())).difference(endpoint.events)))
        if "status" in data:
            data["enabled"] = data.pop("status") == Status.ENABLED
        editing.update_endpoint(endpoint, actor=self.caller.actor, key_id=self.caller.key_id, **data)
        return Response(self.get_serializer(endpoint).data)

    def destroy(self, request: Request, id: str) -> Response:
        """Delete an endpoint and its deliveries."""
        editing.delete_endpoint(self._managed(), actor=self.caller.actor)
        return Response(status=204)

    @extend_schema(parameters=[DeliveryQuery], responses=DeliverySerializer(many=True))
    @action(["GET"], detail=True)
    def deliveries(self, request: Request, id: str) -> Response:
        """The delivery log, newest first."""
        endpoint, query = self._managed(), self.validated_query(DeliveryQuery)
        cursor = read_cursor(request, Delivery, self.ordering)
        ids, last_searched = matching(page_size(request) + 1, endpoint.id, *cursor, **query)
        found: QuerySet[Any] = deliveries_with_type().filter(id__in=ids)
        page = DeliverySerializer(self.paginate_queryset(found), many=True).data
        if last_searched:
            return list_response(page, write_cursor([last_searched]))
        return self.get_paginated_response(page)

    @action(["POST"], detail=True, url_path="deliveries/(?P<delivery_id>[^/]+)/retry")
    @Post(gives=DeliverySerializer, status=202)
    def retry(self, data: dict[str, Any], id: str, delivery_id: str) -> Delivery:
        """Bring a pending delivery's next attempt forward to now. Its schedule then goes on."""
        return retry_delivery(self._delivery(delivery_id), actor=self.caller.actor)

    @action(["POST"], detail=True, url_path="deliveries/(?P<delivery_id>[^/]+)/skip")
    @Post(gives=DeliverySerializer, status=200)
    def skip(self, data: dict[str, Any], id: str, delivery_id: str) -> Delivery:
        """Cancel the failed or held delivery that blocks an ordered endpoint, so that the later ones can go."""
        return skip_delivery(self._delivery(delivery_id), actor=self.caller.actor)

    @action(["POST"], detail=True)
    @Post(takes=TestSerializer, gives=DeliverySerializer, status=202)
    def test(self, data: dict[str, Any], id: str) -> Delivery:
        """Send a `webhook.test` event, or in test mode a type's example. Either has `livemode` false."""
        return send_test(self._managed(), actor=self.caller.actor, type=data.get("type") or "")

    @action(["POST"], detail=True)
    @Post(gives=CheckSerializer, status=202)
    def check(self, data: dict[str, Any], id: str) -> Endpoint:
        """Start the receiver check: a valid, a wrongly signed and, where the profile signs a time, a stale test."""
        return start_check(self._managed(), actor=self.caller.actor)

    @extend_schema(responses=CheckSerializer)
    @check.mapping.get
    def check_report(self, request: Request, id: str) -> Response:
        """The report of the latest receiver check."""
        return Response(CheckSerializer(self._managed()).data)

    @action(["POST"], detail=True)
    @Post(takes=RecoverySerializer, gives=EndpointSerializer, status=202)
    def recover(self, data: dict[str, Any], id: str) -> Endpoint:
        """Send now, oldest first, the missed events and those that wait for a retry."""
        endpoint = self._managed()
        recover_endpoint(endpoint, since=data["since"], actor=self.caller.actor)
        return endpoint

    @action(["POST"], detail=True)
    @Post(takes=RotationSerializer, gives=EndpointWithSecretSerializer, status=200)
    def rotate_secret(self, data: dict[str, Any], id: str) -> Endpoint:
        """Get a new secret. During the overlap, a receiver that has changed nothing keeps working."""
        overlap = timedelta(seconds=data["overlap_seconds"])
        return editing.rotate_secret(
            self._managed(), overlap=overlap, actor=self.caller.actor, key_id=self.caller.key_id
        )

    @action(["POST"], detail=True)
    @Post(gives=EndpointSerializer, status=200)
    def expire_previous_secret(self, data: dict[str, Any], id: str) -> Endpoint:
        """End the overlap: only the new secret signs from now on."""
        return editing.expire_previous_secret(self._managed(), actor=self.caller.actor)

    def _managed(self) -> Endpoint:
        """The endpoint, for a key that has all its maximum scopes, so a weak key gains nothing from a strong one."""
        endpoint = self.get_object()
        self._require_granted(_max_scopes_of(endpoint))
        return endpoint

    def _delivery(self, delivery_id: str) -> Delivery:
        return find(self._managed().deliveries.all(), delivery_id, DELIVERY_PREFIX)

    def _require_granted(self, names: set[str]) -> None:
        """Granted, and not in effect: an ended agreement must not lock a vendor out of its own endpoint."""
        if missing := sorted(names.difference(self.caller.granted_scopes)):
            raise MissingScope(missing[0])
