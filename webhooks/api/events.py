"""`events` and `event_types`: publishing, the feed and resending."""

from collections.abc import Sequence
from typing import Any

from django.db.models import QuerySet
from django.http import Http404
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apikeys.api.errors import ApiError
from apikeys.api.pagination import list_response, page_size
from apikeys.api.posts import Post
from apikeys.api.views import ANY_KEY, ApiViewSet, find, in_order
from apikeys.disclosures import record_disclosures
from apikeys.models import Disclosure
from webhooks.api.deliveries import DeliverySerializer, deliveries_with_type
from webhooks.api.endpoints import endpoints_of, may_manage
from webhooks.api.event_serializers import (
    EventSerializer,
    EventTypeSerializer,
    FeedQuerySerializer,
    NewEventSerializer,
    NewEventsSerializer,
    ResendSerializer,
    shows_personal,
)
from webhooks.deliveries.resending import resend_event
from webhooks.events import catalog
from webhooks.events.feed import CursorExpired, newest_in_feed, read_feed
from webhooks.events.publishing import as_first_published, publish_drafts
from webhooks.models import EVENT_PREFIX, Delivery, Event
from webhooks.scopes import WRITE_WEBHOOKS

_READ_ANY = [c.read_scope for c in catalog.catalogs.values()]
_PUBLISH_ANY = [c.write_scope for c in catalog.catalogs.values() if c.write_scope]


class EventViewSet(ApiViewSet[Event]):
    scopes = {
        "list": _READ_ANY,
        "retrieve": _READ_ANY,
        "create": _PUBLISH_ANY,
        "batch": _PUBLISH_ANY,
        "resend": WRITE_WEBHOOKS,
    }
    errors = {"list": ("NOT_FOUND", "CURSOR_EXPIRED")}
    wrapping = {"create": 1, "batch": 3}
    serializer_class = EventSerializer
    id_prefix = EVENT_PREFIX

    def get_queryset(self) -> QuerySet[Event]:
        return Event.objects.filter(livemode=self.caller.livemode, type__in=catalog.event_types)

    def check_scopes_of_content(self) -> None:
        if self.action not in ("create", "batch"):
            return
        entries = self.body.get("events") if self.action == "batch" else [self.body]
        if not isinstance(entries, list):
            return
        for name in {str(entry.get("type")).strip() for entry in entries if isinstance(entry, dict)}:
            if known := catalog.event_types.get(name):
                if known.catalog.write_scope is None:
                    raise ApiError("INSUFFICIENT_SCOPE", f"No key may publish {name}: the product raises it itself.")
                self.caller.require(known.catalog.write_scope)

    def recall(self, ids: Sequence[str]) -> Sequence[Any]:
        return self._recall_deliveries(ids) if self.action == "resend" else self._recall_events(ids)

    def _recall_deliveries(self, ids: Sequence[str]) -> Sequence[Delivery]:
        deliveries = in_order(deliveries_with_type().select_related("endpoint"), ids)
        for delivery in deliveries:
            if not may_manage(self.caller, delivery.endpoint):
                delivery.attempts = []  # they are part of a log that this key may not read
        return deliveries

    def _recall_events(self, ids: Sequence[str]) -> Sequence[Event]:
        entries = (
            self.validated(NewEventsSerializer)["events"]
            if self.action == "batch"
            else [self.validated(NewEventSerializer)]
        )
        return as_first_published([entry["draft"] for entry in entries], ids)

    @extend_schema(parameters=[FeedQuerySerializer])
    def list(self, request: Request) -> Response:
        """The event feed, oldest first. A client that follows `after` never misses an event."""
        wanted, limit = self.validated_query(FeedQuerySerializer), page_size(request)
        after, types = wanted.get("cursor") or wanted.get("after"), self._types(wanted.get("type"))
        if wanted["latest"] and not after:
            return list_response(self._disclose(newest_in_feed(types, livemode=self.caller.livemode)), None)
        try:
            events, has_more = read_feed(types, livemode=self.caller.livemode, after=after, limit=limit)
        except Event.DoesNotExist:
            raise ApiError("NOT_FOUND", "The event in `after` is not in this feed.") from None
        except CursorExpired:
            raise ApiError("CURSOR_EXPIRED", "That event is past retention. Start again without `after`.") from None
        return list_response(self._disclose(events), events[-1].public_id if has_more else None)

    def retrieve(self, request: Request, id: str) -> Response:
        """One event. Needs the scope of its type."""
        event = self.get_object()
        self.caller.require(catalog.event_types[event.type].catalog.read_scope)
        return Response(self._disclose([event])[0])

    @Post(takes=NewEventSerializer, gives=EventSerializer, status=201, stored_by=publish_drafts)
    def create(self, data: dict[str, Any]) -> Event:
        """Publish an event. Needs its catalogue's write scope. The answer comes once it is durable."""
        event: Event = data["draft"]
        return event

    @action(["POST"], detail=False)
    @Post(takes=NewEventsSerializer, gives=EventSerializer, status=201, many=True, stored_by=publish_drafts)
    def batch(self, data: dict[str, Any]) -> Sequence[Event]:
        """Publish up to 500 events, all or none."""
        return [entry["draft"] for entry in data["events"]]

    @action(["POST"], detail=True)
    @Post(takes=ResendSerializer, gives=DeliverySerializer, status=202, many=True)
    def resend(self, data: dict[str, Any], id: str) -> Sequence[Delivery]:
        """Deliver an event again, under the same id, to the application's subscribed endpoints or to one."""
        endpoints = endpoints_of(self.caller)
        if "endpoint" in data:
            endpoints = endpoints.filter(id=data["endpoint"])
        event = find(Event.objects.all(), id, EVENT_PREFIX)
        if not (deliveries := resend_event(event, list(endpoints), actor=self.caller.actor)):
            raise Http404  # like an unknown event, since it may be of the other mode or beyond the key's scopes
        return deliveries

    def _types(self, pattern: str | None) -> Sequence[str]:
        if pattern and pattern != "*":
            catalog.check_pattern(pattern)
            self.caller.require(*catalog.scopes_for([pattern]))
        readable = (t.name for t in catalog.webhook_types() if t.catalog.read_scope in self.caller.scopes)
        return [name for name in readable if catalog.matches([pattern or "*"], name)]

    def _disclose(self, events: Sequence[Event]) -> Any:
        if subjects := [event.subject for event in events if shows_personal(event, self.caller)]:
            record_disclosures(subjects, self.caller.application_id, Disclosure.Channel.FEED)
        return self.get_serializer(events, many=True).data


class EventTypeViewSet(ApiViewSet[Event]):
    scopes = {"list": ANY_KEY}
    serializer_class = EventTypeSerializer

    def list(self, request: Request) -> Response:
        """The event types of the city's products, with their scopes, schemas and examples."""
        names, limit = sorted(known.name for known in catalog.types_in(self.caller.products)), page_size(request)
        page = [name for name in names if name > request.query_params.get("cursor", "")][: limit + 1]
        shown = self.get_serializer([catalog.event_types[name] for name in page[:limit]], many=True).data
        return list_response(shown, page[limit - 1] if len(page) > limit else None)
