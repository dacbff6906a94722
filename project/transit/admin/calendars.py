import re
from datetime import date, timedelta
from typing import Any

from django import forms
from django.contrib import admin
from django.core.exceptions import ValidationError
from django.utils.dates import WEEKDAYS_ABBR
from django.utils.translation import gettext_lazy as _

from project.transit.admin.parts import (
    Add,
    Edit,
    PartAdmin,
    PartForm,
    Remove,
    trips_link,
)
from project.transit.models import Service, ServiceDate
from project.transit.models.timetable import WEEKDAYS
from project.transit.timetable import editing
from tenants.admin.sites import city_site
from tenants.admin.widgets import DateInput

_MOST_DAYS = 10_000


class DaysField(forms.CharField):
    """Days and ranges of days. Only formats that cannot be read in two ways."""

    widget = forms.Textarea({"rows": 4})
    longest = _MOST_DAYS * len("24.12.2027\r\n")  # the form shows each day of a period on its own line
    day = forms.DateField(input_formats=["%d.%m.%Y", "%Y-%m-%d"])

    def clean(self, value: Any) -> set[date]:
        days: set[date] = set()
        for entry in filter(None, map(str.strip, re.split(r"[\n,;]", super().clean(value)))):
            try:
                ends = [self.day.clean(text) for text in re.split(r"–| - |(?<=\.\d{4})-", entry, maxsplit=1)]
            except ValidationError:
                raise ValidationError(_("“%s” is not a day such as 24.12.2027.") % entry[:40]) from None
            if not 0 <= (length := (ends[-1] - ends[0]).days) <= 366:
                raise ValidationError(_("“%s” must run forwards, and for at most a year.") % entry[:40])
            days.update(ends[0] + timedelta(days=n) for n in range(length + 1))
            if len(days) > _MOST_DAYS:
                raise ValidationError(_("Enter at most %d days.") % _MOST_DAYS)
        return days


def exceptions(service: Service, kind: int, separator: str) -> str:
    days = service.dates.filter(exception_type=kind).order_by("date").values_list("date", flat=True)
    return separator.join(f"{day:%d.%m.%Y}" for day in days)


class ServiceForm(PartForm):
    removed = DaysField(
        label=_("No service on"),
        required=False,
        max_length=DaysField.longest,
        help_text=_("One day or period per line, such as 01.05.2027 or 24.12.2027 - 31.12.2027."),
    )
    added = DaysField(label=_("Also runs on"), required=False, max_length=DaysField.longest)

    class Meta:
        model = Service
        fields = ["name", *WEEKDAYS, "start_date", "end_date"]
        widgets = {"start_date": DateInput, "end_date": DateInput}
        help_texts = {"name": _("Such as “Monday to Friday” or “School days”.")}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["name"].required = not self.instance.pk
        if self.instance.pk:
            self.initial["removed"] = exceptions(self.instance, ServiceDate.REMOVED, "\n")
            self.initial["added"] = exceptions(self.instance, ServiceDate.ADDED, "\n")

    def clean_added(self) -> set[date]:
        added: set[date] = self.cleaned_data["added"]
        if both := added & self.cleaned_data.get("removed", set()):
            raise ValidationError(_("%s is also among the days without service.") % f"{min(both):%d.%m.%Y}")
        return added


class EditService(Edit):
    title = _("Edit calendar")
    form_class = ServiceForm

    def perform(self, form: ServiceForm) -> Service:
        dates = dict.fromkeys(form.cleaned_data["removed"], ServiceDate.REMOVED)
        dates |= dict.fromkeys(form.cleaned_data["added"], ServiceDate.ADDED)
        return editing.save_service(self.row, form.values, dates, actor=self.request.actor)


class AddService(Add, EditService):
    title = _("Add calendar")


@admin.register(Service, site=city_site)
class ServiceAdmin(PartAdmin[Service]):
    menu_order = 65
    intro = _("A calendar says on which days its trips run.")
    list_display = ["title", "weekdays", "start_date", "end_date"]
    fields = ["weekdays", "start_date", "end_date", "removed", "added", "code", "trips"]
    ordering = ["name", "code"]
    pages = [AddService, EditService, Remove]

    @admin.display(description=_("name"))
    def title(self, service: Service) -> str:
        return str(service)

    @admin.display(description=_("weekdays"))
    def weekdays(self, service: Service) -> str:
        days = [str(WEEKDAYS_ABBR[n]) for n, day in enumerate(WEEKDAYS) if getattr(service, day)]
        return ", ".join(days) or str(_("Single days only"))

    @admin.display(description=_("No service on"))
    def removed(self, service: Service) -> str:
        return exceptions(service, ServiceDate.REMOVED, ", ")

    @admin.display(description=_("Also runs on"))
    def added(self, service: Service) -> str:
        return exceptions(service, ServiceDate.ADDED, ", ")

    @admin.display(description=_("trips"))
    def trips(self, service: Service) -> str:
        return trips_link(service=service.pk)
