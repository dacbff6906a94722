"""Lines, and the city's booking settings for each."""

from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from project.transit import fleet
from project.transit.admin.effects import ShowsEffects
from project.transit.admin.parts import Add, Edit, PartAdmin, PartForm, PartPage, Remove, current, trips_link
from project.transit.bookings import terms
from project.transit.bookings.rules import is_bookable
from project.transit.models import Agency, Line, LineSettings
from project.transit.timetable import editing
from tenants.admin.display import badge, link
from tenants.admin.sites import city_site


class LineForm(PartForm):
    class Meta:
        model = Line
        fields = ["short_name", "long_name", "description", "agency"]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if current(Agency).count() < 2:
            del self.fields["agency"]


class EditLine(Edit):
    title = _("Edit line")
    form_class = LineForm

    def perform(self, form: LineForm) -> Line:
        return editing.save_line(self.row, form.values, actor=self.request.actor)


class AddLine(Add, EditLine):
    title = _("Add line")


class SettingsForm(forms.ModelForm[LineSettings]):
    bookable = forms.NullBooleanField(
        label=_("Can passengers book this line?"),
        widget=forms.RadioSelect(choices=[("", _("As the timetable says")), (True, _("Yes")), (False, _("No"))]),
    )

    class Meta:
        model = LineSettings
        fields = ["bookable", "notice_minutes", "vehicle", "seats"]


class ChangeSettings(PartPage, ShowsEffects):
    name = "settings"
    title = _("Booking settings")
    intro = _(
        "These settings stay when you import a new timetable. If bookings would lose their places, you are asked first."
    )
    submit = _("Save")
    tone = "primary"
    form_class = SettingsForm

    def get_form_kwargs(self) -> dict[str, Any]:
        return super().get_form_kwargs() | {"instance": self.object.settings}

    def change(self, form: SettingsForm) -> None:
        fleet.change_line_settings(self.object, actor=self.request.actor, expected=self.expected, **form.cleaned_data)


def _with_settings(lines: list[Any]) -> None:
    settings = terms.settings_of(lines)
    for line in lines:
        line.settings = settings[line.code]


@admin.register(Line, site=city_site)
class LineAdmin(PartAdmin[Line]):
    menu_order = 61
    intro = _("Imported timetables rarely mark an on-demand bus as such. Open a line to make it bookable.")
    empty_text = _("No lines yet. Import a timetable, or add your first line.")
    list_display = ["title", "bookable", "notice", "vehicle", "seats"]
    fieldsets = [
        (_("Booking"), {"fields": ["bookable", "notice", "vehicle", "seats"]}),
        (_("Timetable"), {"fields": [*LineForm.Meta.fields, "code", "trips"]}),
    ]
    search_fields = ["short_name", "long_name", "code"]
    search_help_text = _("Name or id")
    ordering = ["sort_order", "short_name", "code"]
    pages = [AddLine, ChangeSettings, EditLine, Remove]
    actions = ["make_bookable"]

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        page = super().get_changelist_instance(request)
        _with_settings(page.result_list)
        return page

    def get_object(self, request: HttpRequest, object_id: str, from_field: str | None = None) -> Line:
        line = super().get_object(request, object_id)
        _with_settings([line])
        return line

    @admin.action(description=_("Make the selected lines bookable"))
    def make_bookable(self, request: Any, lines: Any) -> None:
        for line in lines:
            fleet.change_line_settings(line, bookable=True, actor=request.actor)
        self.message_user(request, _("Saved."), "success")

    @admin.display(description=_("line"))
    def title(self, line: Line) -> str:
        return str(line)

    @admin.display(description=_("bookable"))
    def bookable(self, line: Any) -> str:
        return badge(_("Yes"), "good") if is_bookable(line, line.settings) else badge(_("No"))

    @admin.display(description=_("notice"))
    def notice(self, line: Any) -> StrOrPromise:
        if (minutes := line.settings.notice_minutes) is None:
            return _("As the timetable says, or 60 minutes")
        return str(_("%d minutes") % minutes)

    @admin.display(description=_("vehicle"))
    def vehicle(self, line: Any) -> str:
        return link(line.settings.vehicle) if line.settings.vehicle else "–"

    @admin.display(description=_("seats"))
    def seats(self, line: Any) -> str:
        return str(terms.seats(line.settings))

    @admin.display(description=_("trips"))
    def trips(self, line: Line) -> str:
        return trips_link(line=line.pk)
