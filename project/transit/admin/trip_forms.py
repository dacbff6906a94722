"""Typing a trip: a row for each stop or service area."""

from typing import Any, NamedTuple

from django import forms
from django.core.exceptions import ValidationError
from django.utils.translation import gettext_lazy as _

from project.transit.admin.parts import PartForm
from project.transit.admin.places import PlaceField, all_places, by_label, with_codes
from project.transit.models import Stop, StopGroup, Trip
from project.transit.timetable.calls import (
    NEVER,
    PHONE_AHEAD,
    REGULAR,
    Call,
    Calls,
    calls_of,
    runs_backwards,
    with_times,
)
from project.transit.timetable.clock import parse_time, short_time
from tenants.admin.widgets import LongSelect

BOTH, BOARDING, ALIGHTING = "", "boarding", "alighting"
ACCESS = {BOTH: _("Boarding and alighting"), BOARDING: _("Boarding only"), ALIGHTING: _("Alighting only")}

LATEST_TIME = 48 * 3600 - 1
"""A later time is a slip of the finger: that trip would belong to another service day."""
_TOO_LATE = _("Enter a time before 48:00.")


def access_of(call: Call) -> str:
    return ALIGHTING if call.pickup_type == NEVER else BOARDING if call.drop_off_type == NEVER else BOTH


class Row(NamedTuple):
    call: Call
    start: int
    end: int


class ServiceTimeField(forms.CharField):
    """Not the browser's time field, which ends at 23:59."""

    widget = forms.TextInput({"size": 8})

    def clean(self, value: Any) -> int | None:
        text = super().clean(value)
        try:
            return parse_time(text.replace(".", ":")) if text else None
        except ValueError:
            raise ValidationError(_("Enter a time such as 06:30.")) from None


class CallForm(forms.Form):
    place = PlaceField(label=_("Stop or service area"), required=False)
    start = ServiceTimeField(label=_("Arrival or from"), required=False)
    end = ServiceTimeField(label=_("Departure or until"), required=False)
    is_window = forms.BooleanField(label=_("Time window"), required=False)
    access = forms.ChoiceField(label=_("Passengers"), choices=ACCESS, required=False)

    def __init__(self, *args: Any, pickup_type: int, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.pickup_type = pickup_type
        self.row: Row | None = None
        for field in self.fields.values():
            field.widget.attrs["aria-label"] = field.label

    def clean(self) -> None:
        data = self.cleaned_data
        times = [data[name] for name in ("start", "end") if data.get(name) is not None]
        if self.errors or not (data["place"] or times):
            return
        if not (place := data["place"]):
            raise ValidationError({"place": _("Choose from the list, or empty the row to remove it.")})
        is_group = isinstance(place, StopGroup)
        is_window = is_group or data["is_window"]
        if len(times) < 1 + is_window:
            raise ValidationError({"end": _("Enter from and until.") if is_window else _("Enter a time.")})
        if times[-1] < times[0]:
            raise ValidationError({"end": _("This is before the first time. Write half past midnight as 24:30.")})
        if times[-1] > LATEST_TIME and {"start", "end"} & set(self.changed_data):
            raise ValidationError({"end": _TOO_LATE})
        # An imported call keeps what this form does not show, such as its booking rule.
        call: Call = self.initial.get("call", Call(0, pickup_type=self.pickup_type))
        call = call._replace(stop=None if is_group else place.code, group=place.code if is_group else None)
        if data["access"] != access_of(call):
            pickup = NEVER if data["access"] == ALIGHTING else self.pickup_type
            call = call._replace(pickup_type=pickup, drop_off_type=NEVER if data["access"] == BOARDING else REGULAR)
        self.row = Row(call.as_window() if is_window else call._replace(is_window=False), times[0], times[-1])


class CallFormSet(forms.BaseFormSet[CallForm]):
    rows: list[Row]

    @property
    def times(self) -> list[int]:
        return [time for row in self.rows for time in (row.start, row.end)]

    def clean(self) -> None:
        """Rows keep their order, but one that is added to an existing trip goes where its time belongs."""
        self.rows = []
        if any(self.errors):
            return
        for form in self.forms:
            if row := form.row:
                is_added = self.initial and not form.initial
                later = (n for n, other in enumerate(self.rows) if is_added and other.start > row.start)
                self.rows.insert(next(later, len(self.rows)), row)
        if len({row.call.stop for row in self.rows}) < 2 and not any(row.call.group for row in self.rows):
            raise ValidationError(_("A trip needs two stops or a service area."))
        if runs_backwards([row.call for row in self.rows], self.times):
            raise ValidationError(_("The times must not run backwards. Write half past midnight as 24:30."))


class TripForm(PartForm):
    class Meta:
        model = Trip
        fields = ["line", "service", "headsign", "wheelchair_accessible"]
        widgets = {"line": LongSelect, "service": LongSelect}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        rows = self._rows()
        # Typed trips are booked ahead. A stop added to a scheduled trip must not turn its line into such a one.
        is_scheduled = any(row["call"].pickup_type == REGULAR for row in rows)
        common = {"pickup_type": REGULAR if is_scheduled else PHONE_AHEAD}
        formset = forms.formset_factory(CallForm, CallFormSet, extra=2 if rows else 6, max_num=190, validate_max=True)
        self.calls: Any = formset(
            self.data if self.is_bound else None, initial=rows, prefix="calls", form_kwargs=common
        )

    def _rows(self) -> list[dict[str, Any]]:
        if not self.instance.pk:
            return []
        calls = calls_of(self.instance)
        visited = with_codes((call.group or call.stop for call in calls), all_places())
        names = {(type(place), place.code): label for label, place in by_label(visited).items()}
        return [
            {
                "call": call,
                "place": names.get((StopGroup, call.group) if call.group else (Stop, call.stop)),  # type: ignore[arg-type]
                "start": short_time(start) if start != end or call.is_window else "",
                "end": short_time(end),
                "is_window": call.is_window,
                "access": access_of(call),
            }
            for call, start, end in with_times(calls, self.instance.times)
        ]

    def clean(self) -> None:
        if not self.calls.is_valid():
            raise ValidationError(self.calls.non_form_errors() or _("Please check the marked entries."))

    def schedule(self) -> tuple[Calls, list[int]]:
        calls = tuple(row.call._replace(sequence=n) for n, row in enumerate(self.calls.rows, start=1))
        return calls, self.calls.times


class CopyForm(forms.Form):
    start = ServiceTimeField(
        label=_("The copy leaves its first stop at"), help_text=_("All other times move by the same amount.")
    )

    def clean_start(self) -> int:
        if (start := int(self.cleaned_data["start"])) > LATEST_TIME:
            raise ValidationError(_TOO_LATE)
        return start
