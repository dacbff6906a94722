"""What the city sets itself. None of it belongs to a timetable version, so an import leaves it alone."""

from django.core.validators import MaxValueValidator
from django.db import models
from django.utils.translation import gettext_lazy as _

from project.transit.models.timetable import CODE_LENGTH
from tenants.ids import new_id
from tenants.isolation import TenantModel

DEFAULT_SEATS = 8
MAX_PLACES = 500


class Vehicle(TenantModel):
    id = models.UUIDField(primary_key=True, default=new_id, editable=False)
    name = models.CharField(_("name"), max_length=200)
    license_plate = models.CharField(_("licence plate"), max_length=20, blank=True)
    external_id = models.CharField(
        _("id in another system"), max_length=200, blank=True, help_text=_("For example in the dispatch software.")
    )
    seats = models.PositiveSmallIntegerField(
        _("seats"), default=DEFAULT_SEATS, validators=[MaxValueValidator(MAX_PLACES)]
    )
    wheelchair_places = models.PositiveSmallIntegerField(
        _("wheelchair places"), default=0, validators=[MaxValueValidator(MAX_PLACES)]
    )

    class Meta(TenantModel.Meta):
        ordering = ["name"]
        verbose_name = _("vehicle")
        verbose_name_plural = _("vehicles")

    def __str__(self) -> str:
        return self.name


class LineSettings(TenantModel):
    """A line's booking settings. Whatever is unset comes from the timetable or the vehicle."""

    line_code = models.CharField(max_length=CODE_LENGTH, editable=False)
    bookable = models.BooleanField(_("bookable"), null=True, blank=True)
    notice_minutes = models.PositiveIntegerField(
        _("notice in minutes"),
        null=True,
        blank=True,
        validators=[MaxValueValidator(30 * 24 * 60)],
        help_text=_("If empty, the timetable’s booking rule applies, or else 60 minutes."),
    )
    vehicle = models.ForeignKey(
        Vehicle, models.PROTECT, null=True, blank=True, related_name="assignments", verbose_name=_("vehicle")
    )
    seats = models.PositiveSmallIntegerField(
        _("seats"),
        null=True,
        blank=True,
        validators=[MaxValueValidator(MAX_PLACES)],
        help_text=_("If empty, the vehicle’s seats count, or else 8."),
    )

    class Meta(TenantModel.Meta):
        constraints = [models.UniqueConstraint(fields=["municipality", "line_code"], name="one_setting_per_line")]

    def __str__(self) -> str:
        return self.line_code
