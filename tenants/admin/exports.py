"""Downloading a stretch of a log as a spreadsheet."""

from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from typing import Any, ClassVar

from django import forms
from django.core.exceptions import ValidationError
from django.http import HttpResponse
from django.utils import timezone
from django.utils.text import capfirst
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from tenants.admin.pages import ChangePage
from tenants.admin.widgets import DateInput
from tenants.db.batches import read_in_batches
from tenants.errors import TooLarge
from tenants.ids import first_id_at
from tenants.spreadsheets import csv_response

MOST_ROWS = 100_000
_READ_AT_ONCE = 2000


class DaysForm(forms.Form):
    first = forms.DateField(
        label=_("First day"), widget=DateInput, initial=lambda: timezone.localdate() - timedelta(days=30)
    )
    last = forms.DateField(label=_("Last day"), widget=DateInput, initial=timezone.localdate)

    def clean(self) -> None:
        first, last = self.cleaned_data.get("first"), self.cleaned_data.get("last")
        if first and last and last < first:
            raise ValidationError({"last": _("The last day cannot be before the first.")})


class ExportLog(ChangePage):
    """For a model whose id sorts by time."""

    name = "export"
    intro = _("A file for Excel with the entries of these days, oldest first.")
    button = _("Export")
    submit = _("Download")
    per_object = False
    form_class = DaysForm

    filename: ClassVar[str]
    header: ClassVar[Sequence[StrOrPromise]]

    def cells(self, entry: Any) -> Sequence[object]:
        raise NotImplementedError

    def perform(self, form: DaysForm) -> HttpResponse:
        first, last = form.cleaned_data["first"], form.cleaned_data["last"]
        rows = self.admin.model.objects.order_by("pk").filter(
            pk__gte=first_id_at(_start_of(first)), pk__lt=first_id_at(_start_of(last) + timedelta(days=1))
        )
        if rows[MOST_ROWS:].exists():
            raise TooLarge(_("These days have more than %(count)d entries. Choose fewer days.") % {"count": MOST_ROWS})
        header = [_("time"), *self.header, _("city")]
        lines = (
            [entry.created_at, *self.cells(entry), entry.municipality and entry.municipality.slug]
            for batch in read_in_batches(rows.prefetch_related("municipality"), _READ_AT_ONCE)
            for entry in batch
        )
        return csv_response(f"{self.filename}-{first}-{last}.csv", map(capfirst, header), lines)


def _start_of(day: date) -> datetime:
    """Within the years that an id can have."""
    return timezone.make_aware(datetime.combine(min(max(day, date(1970, 1, 1)), date(9000, 1, 1)), time()))
