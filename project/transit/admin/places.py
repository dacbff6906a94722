"""Choosing a stop or service area. A city may have thousands, so forms ask for those that match what is typed."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet
from django.db.models.functions import Length
from django.http import HttpRequest, JsonResponse
from django.utils.text import slugify
from django.utils.translation import gettext_lazy as _

from project.transit.admin.parts import current
from project.transit.models import Stop, StopGroup
from tenants.admin.pages import Page

Place = Stop | StopGroup
Sources = Iterable[QuerySet[Any]]

SUGGESTED = 50
_LONGEST_TEXT = 1000
_MOST_WORDS = 10


def boarding_points() -> QuerySet[Stop]:
    """Without stations and entrances, at which no vehicle stops."""
    return current(Stop).filter(location_type=0)


def all_places() -> Sources:
    return current(StopGroup).defer("geometry"), boarding_points()


def with_codes(codes: Iterable[str | None], sources: Sources) -> list[Place]:
    return _found(sources, code__in=set(codes))


def _found(sources: Sources, **condition: Any) -> list[Place]:
    return [place for source in sources for place in source.filter(**condition)]


def in_order(places: Iterable[Place]) -> list[Place]:
    """Slugs put "Ä" beside "A", which SQLite's order does not."""
    return sorted(places, key=lambda place: (slugify(str(place)), place.code))


def by_label(places: Iterable[Place]) -> dict[str, Place]:
    """Where two of the timetable share a name, as stops on both sides of a road do, the label includes the id."""
    ordered = in_order(places)
    uses = Counter(map(str, _found(all_places(), name__in={place.name for place in ordered})))
    return {_long_label(place) if uses[str(place)] > 1 else str(place): place for place in ordered}


def _long_label(place: Place) -> str:
    return f"{place} [{place.code}]"


def suggestions(sources: Sources, text: str = "") -> dict[str, Place]:
    return by_label(matching(sources, text))


def matching(sources: Sources, text: str) -> list[Place]:
    """Places whose name holds all the words. The shortest count first, so that a whole name is always found."""
    wanted = Q()
    for word in text.split()[:_MOST_WORDS]:
        wanted &= Q(name__icontains=word)
    order = Length("name") if wanted else "name"
    return [place for source in sources for place in source.filter(wanted).order_by(order)[:SUGGESTED]]


class SearchForm(forms.Form):
    q = forms.CharField(required=False, max_length=_LONGEST_TEXT)


class Suggestions(Page):
    """What a form's script asks while somebody types. A subclass says which places its form offers."""

    name = "suggestions"
    title = _("Stops")
    per_object = False
    has_button = False
    administrators_only = True

    def sources(self) -> Sources:
        raise NotImplementedError

    def labelled(self, text: str) -> dict[str, Place]:
        return suggestions(self.sources(), text)

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> JsonResponse:
        form = SearchForm(request.GET)
        found = self.labelled(form.cleaned_data["q"]) if form.is_valid() else {}
        return JsonResponse({"places": [{"code": place.code, "label": label} for label, place in found.items()]})


class PlaceField(forms.CharField):
    """Takes a place's label or, failing that, its id. The page needs "transit/suggestions.html"."""

    widget = forms.TextInput({"list": "places", "autocomplete": "off"})
    default_error_messages = {"invalid": _("No single stop has this name. Choose from the list.")}

    def __init__(self, **options: Any) -> None:
        super().__init__(max_length=_LONGEST_TEXT, **options)

    def clean(self, value: Any) -> Place | None:
        if not (text := super().clean(value)):
            return None
        if len(found := _labelled(text) or with_codes([text], all_places())) != 1:
            raise ValidationError(self.error_messages["invalid"])
        return found[0]


class StopsField(forms.CharField):
    """Takes a name, and gives all stops that have it. A label or an id gives one stop."""

    widget = PlaceField.widget
    default_error_messages = {"invalid": _("No stop has this name. Choose from the list.")}

    def __init__(self, **options: Any) -> None:
        super().__init__(max_length=_LONGEST_TEXT, **options)

    def clean(self, value: Any) -> list[Stop]:
        text, stops = super().clean(value), boarding_points().order_by("code")
        platforms = stops.filter(parent_code__in=current(Stop).filter(name=text, location_type=1).values("code"))
        found = (
            list(dict.fromkeys([*stops.filter(name=text), *platforms]))
            or [place for place in _labelled(text) if isinstance(place, Stop)]
            or list(stops.filter(code=text))
        )
        if not found:
            raise ValidationError(self.error_messages["invalid"])
        return found


def _labelled(text: str) -> list[Place]:
    names = {text, *(text[: bracket.start()] for bracket in re.finditer(r" [(\[]", text))}
    return [place for place in _found(all_places(), name__in=names) if text in (str(place), _long_label(place))]
