"""`bookings`."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import mixins
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apikeys.api.posts import Post
from apikeys.api.views import ApiViewSet
from apikeys.disclosures import record_disclosures
from apikeys.models import Disclosure
from project.transit.api.queries import BookingInput, BookingQuery
from project.transit.bookings.booking import book, cancel
from project.transit.bookings.events import BookingSerializer
from project.transit.models import Booking
from project.transit.scopes import READ_BOOKINGS, READ_PHONES, WRITE_BOOKINGS


@extend_schema_view(list=extend_schema(parameters=[BookingQuery]))
class BookingViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, ApiViewSet[Booking]):
    """The city's bookings in this key's mode, newest first."""

    scopes = {"list": READ_BOOKINGS, "retrieve": READ_BOOKINGS, "create": WRITE_BOOKINGS, "cancel": WRITE_BOOKINGS}
    serializer_class = BookingSerializer
    id_prefix = Booking.ID_PREFIX

    def get_queryset(self) -> QuerySet[Booking]:
        # As a list, or Django would write a bare column, with which SQLite uses no index.
        bookings = Booking.objects.filter(livemode__in=[self.caller.livemode]).defer("name")
        return bookings.filter(application=self.caller.application_id) if self.action == "cancel" else bookings

    def filter_queryset(self, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset.filter(**self.validated_query(BookingQuery))

    def get_serializer_context(self) -> dict[str, Any]:
        caller = getattr(self, "caller", None)  # there is none while the API description is built
        return {**super().get_serializer_context(), "with_phone": caller and READ_PHONES in caller.scopes}

    @Post(takes=BookingInput, gives=BookingSerializer, status=201)
    def create(self, data: dict[str, Any]) -> Booking:
        """Book a ride. In live mode the passenger gets an SMS."""
        caller = self.caller
        return book(**data, livemode=caller.livemode, application_id=caller.application_id, actor=caller.actor)

    @action(detail=True, methods=["post"])
    @Post(gives=BookingSerializer, status=200)
    def cancel(self, data: dict[str, Any], id: str) -> Booking:
        """Cancel one of this application's bookings, until its departure. Cancelling again changes nothing."""
        return cancel(self.get_object(), actor=self.caller.actor)

    def finalize_response(self, request: Request, response: Response, *args: Any, **kwargs: Any) -> Response:
        """Every answer passes here, so no number leaves without a record of who was given it."""
        body = getattr(response, "data", None) or {}
        if subjects := [booking["id"] for booking in body.get("data", [body]) if booking.get("phone")]:
            record_disclosures(subjects, self.caller.application_id, Disclosure.Channel.API)
        return super().finalize_response(request, response, *args, **kwargs)
