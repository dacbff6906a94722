"""A timetable and its parts. `code` is a part's id in the feed and in the API, and the same in every version."""

from collections.abc import Iterable
from typing import Any
from zoneinfo import ZoneInfo

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils.translation import gettext_lazy as _

from tenants.isolation import TenantModel, city_field

CODE_LENGTH = 255
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


class Timetable(TenantModel):
    """One version. An import writes a new one beside the current one, and then switches."""

    is_current = models.BooleanField(default=False)
    timezone = models.CharField(max_length=64)
    revision = models.PositiveIntegerField(default=0, help_text="Rises with each change")
    reviewed_revision = models.PositiveIntegerField(default=0, help_text="What the bookings were last checked against")
    discard_after = models.DateTimeField(null=True)

    class Meta(TenantModel.Meta):
        constraints = [
            models.UniqueConstraint(
                fields=["municipality"], condition=models.Q(is_current=True), name="one_current_timetable"
            )
        ]

    def __str__(self) -> str:
        return f"#{self.pk}"

    @property
    def edition(self) -> str:
        """Differs after any change, by import or by hand."""
        return f"{self.pk}.{self.revision}"

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)


class Part(TenantModel):
    """One row of a version.

    The large tables' keys have no constraint of Django's: the same-city guards check each one already, and a second
    check would take a third of PostgreSQL's time in an import.
    """

    municipality = city_field(db_index=False, db_constraint=False)
    timetable = models.ForeignKey(Timetable, models.PROTECT, related_name="+", editable=False, db_constraint=False)

    class Meta(TenantModel.Meta):
        abstract = True

    @classmethod
    def by_code(cls, fields: Iterable[str]) -> list[str]:
        """The look-ups for these fields that give codes in place of keys, which differ between versions."""
        return [f"{name}__code" if cls._meta.get_field(name).is_relation else name for name in fields]


class Entity(Part):
    code = models.CharField(_("id"), max_length=CODE_LENGTH)

    class Meta(Part.Meta):
        abstract = True
        constraints = [models.UniqueConstraint(fields=["timetable", "code"], name="one_%(class)s_per_code")]


class Publisher(Part):
    name = models.CharField()
    url = models.CharField()
    language = models.CharField()
    version = models.CharField()
    contact_email = models.CharField()
    contact_url = models.CharField()


class Agency(Entity):
    name = models.CharField(_("name"))
    url = models.CharField(_("website"))
    timezone = models.CharField(editable=False)
    language = models.CharField(blank=True)
    phone = models.CharField(_("phone"), blank=True)
    email = models.CharField(_("e-mail"), blank=True)
    fare_url = models.CharField(blank=True)

    class Meta(Entity.Meta):
        verbose_name = _("bus company")
        verbose_name_plural = _("bus companies")

    def __str__(self) -> str:
        return self.name

    def save(self, *args: Any, **kwargs: Any) -> None:
        self.timezone = self.timetable.timezone  # GTFS repeats the feed's zone for each agency
        super().save(*args, **kwargs)


class Accessibility(models.IntegerChoices):
    UNKNOWN = 0, _("Unknown")
    YES = 1, _("Yes")
    NO = 2, _("No")


class Stop(Entity):
    name = models.CharField(_("name"))
    public_code = models.CharField(blank=True)
    description = models.CharField(_("description"), blank=True)
    latitude = models.FloatField(_("latitude"), null=True, validators=[MinValueValidator(-90), MaxValueValidator(90)])
    longitude = models.FloatField(
        _("longitude"), null=True, validators=[MinValueValidator(-180), MaxValueValidator(180)]
    )
    location_type = models.PositiveSmallIntegerField(default=0)
    parent_code = models.CharField(blank=True)
    platform = models.CharField(_("platform"), blank=True)
    wheelchair_boarding = models.PositiveSmallIntegerField(
        _("wheelchair accessible"), choices=Accessibility, default=Accessibility.UNKNOWN
    )
    url = models.CharField(blank=True)

    class Meta(Entity.Meta):
        indexes = [
            models.Index(fields=["timetable", "parent_code"], name="stops_by_station"),
            models.Index(fields=["timetable", "name", "code"], name="stops_by_name"),
        ]
        verbose_name = _("stop")
        verbose_name_plural = _("stops")

    def __str__(self) -> str:
        return f"{self.name} ({self.platform})" if self.platform else self.name or self.code


class StopGroup(Entity):
    """An area, served on demand between any of its stops. One with a geometry is a zone: see timetable/zones.py."""

    name = models.CharField(_("name"))
    description = models.CharField(blank=True, editable=False)
    geometry = models.CharField(blank=True, editable=False, help_text="A GeoJSON Polygon or MultiPolygon")

    class Meta(Entity.Meta):
        verbose_name = _("service area")
        verbose_name_plural = _("service areas")

    def __str__(self) -> str:
        return self.name or self.code


class GroupMember(Part):
    group = models.ForeignKey(StopGroup, models.CASCADE, related_name="members")
    stop = models.ForeignKey(Stop, models.CASCADE, related_name="memberships")


class Line(Entity):
    DEMAND_RESPONSIVE_BUS = 715

    agency = models.ForeignKey(Agency, models.PROTECT, related_name="+", verbose_name=_("bus company"))
    short_name = models.CharField(_("number"), blank=True)
    long_name = models.CharField(_("name"), blank=True)
    description = models.CharField(_("description"), blank=True)
    route_type = models.PositiveSmallIntegerField(default=DEMAND_RESPONSIVE_BUS)
    url = models.CharField(blank=True)
    color = models.CharField(blank=True)
    text_color = models.CharField(blank=True)
    sort_order = models.PositiveIntegerField(null=True, blank=True)
    on_demand = models.BooleanField(default=False, editable=False, help_text="Derived from its type and its trips")

    class Meta(Entity.Meta):
        verbose_name = _("line")
        verbose_name_plural = _("lines")

    def __str__(self) -> str:
        return " ".join(filter(None, [self.short_name, self.long_name])) or self.code

    def clean(self) -> None:
        if not self.short_name and not self.long_name:
            raise ValidationError({"short_name": _("Give the line a number or a name.")})


class Service(Entity):
    """The days on which trips run: weekdays within a period, single dates, or both."""

    name = models.CharField(_("name"), blank=True)
    monday = models.BooleanField(_("Monday"), default=False)
    tuesday = models.BooleanField(_("Tuesday"), default=False)
    wednesday = models.BooleanField(_("Wednesday"), default=False)
    thursday = models.BooleanField(_("Thursday"), default=False)
    friday = models.BooleanField(_("Friday"), default=False)
    saturday = models.BooleanField(_("Saturday"), default=False)
    sunday = models.BooleanField(_("Sunday"), default=False)
    start_date = models.DateField(_("first day"), null=True, blank=True)
    end_date = models.DateField(_("last day"), null=True, blank=True)

    class Meta(Entity.Meta):
        verbose_name = _("calendar")
        verbose_name_plural = _("calendars")

    def __str__(self) -> str:
        return self.name or self.code

    def clean(self) -> None:
        if self.start_date and self.end_date:
            if self.end_date < self.start_date:
                raise ValidationError({"end_date": _("The last day is before the first.")})
        elif self.start_date or self.end_date or any(getattr(self, day) for day in WEEKDAYS):
            raise ValidationError({"end_date": _("Give both the first and the last day.")})


class ServiceDate(Part):
    ADDED, REMOVED = 1, 2

    service = models.ForeignKey(Service, models.CASCADE, related_name="dates", db_index=False)
    date = models.DateField()
    exception_type = models.PositiveSmallIntegerField()

    class Meta(Part.Meta):
        constraints = [models.UniqueConstraint(fields=["service", "date"], name="one_exception_per_date")]


class BookingRule(Entity):
    """How long ahead a ride is booked. Times are seconds of the day."""

    REAL_TIME, SAME_DAY, PRIOR_DAY = 0, 1, 2

    booking_type = models.PositiveSmallIntegerField()
    min_minutes = models.PositiveIntegerField(null=True)
    max_minutes = models.PositiveIntegerField(null=True)
    last_day = models.PositiveIntegerField(null=True)
    last_time = models.PositiveIntegerField(null=True)
    start_day = models.PositiveIntegerField(null=True)
    start_time = models.PositiveIntegerField(null=True)
    service = models.ForeignKey(Service, models.PROTECT, null=True, related_name="+", help_text="The days that count")
    message = models.CharField()
    pickup_message = models.CharField()
    drop_off_message = models.CharField()
    phone = models.CharField()
    info_url = models.CharField()
    booking_url = models.CharField()

    class Meta(Entity.Meta):
        verbose_name = _("booking rule")
        verbose_name_plural = _("booking rules")

    def __str__(self) -> str:
        return self.code


class Pattern(Entity):
    """A sequence of calls, stored once for all trips that share it. Its code is a digest of the calls."""


class PatternCall(Part):
    pattern = models.ForeignKey(Pattern, models.CASCADE, related_name="calls", db_constraint=False)
    sequence = models.PositiveIntegerField()
    stop = models.ForeignKey(Stop, models.PROTECT, null=True, related_name="+", db_constraint=False)
    group = models.ForeignKey(
        StopGroup, models.PROTECT, null=True, related_name="+", db_index=False, db_constraint=False
    )
    is_window = models.BooleanField()
    is_exact = models.BooleanField()
    pickup_type = models.PositiveSmallIntegerField()
    drop_off_type = models.PositiveSmallIntegerField()
    pickup_rule = models.ForeignKey(
        BookingRule, models.PROTECT, null=True, related_name="+", db_index=False, db_constraint=False
    )
    drop_off_rule = models.ForeignKey(
        BookingRule, models.PROTECT, null=True, related_name="+", db_index=False, db_constraint=False
    )
    headsign = models.CharField()

    class Meta(Part.Meta):
        indexes = [
            models.Index(fields=[rare], condition=models.Q((f"{rare}__isnull", False)), name=f"calls_by_{rare}")
            for rare in ("group", "pickup_rule", "drop_off_rule")
        ]


class Trip(Entity):
    line = models.ForeignKey(Line, models.PROTECT, related_name="trips", verbose_name=_("line"), db_constraint=False)
    service = models.ForeignKey(
        Service, models.PROTECT, related_name="trips", verbose_name=_("calendar"), db_constraint=False
    )
    headsign = models.CharField(_("destination sign"), blank=True)
    short_name = models.CharField(blank=True)
    direction = models.PositiveSmallIntegerField(null=True, blank=True)
    block = models.CharField(blank=True)
    wheelchair_accessible = models.PositiveSmallIntegerField(
        _("wheelchair accessible"), choices=Accessibility, default=Accessibility.UNKNOWN
    )
    bikes_allowed = models.PositiveSmallIntegerField(choices=Accessibility, default=Accessibility.UNKNOWN)
    pattern = models.ForeignKey(Pattern, models.PROTECT, related_name="trips", editable=False, db_constraint=False)
    # Two per call, in seconds of the service day: arrival and departure, or the start and end of a window.
    times = models.JSONField(_("times"), default=list, editable=False)
    # [start, end, headway, exact] for each period in which the trip repeats.
    frequencies = models.JSONField(default=list, editable=False)

    class Meta(Entity.Meta):
        verbose_name = _("trip")
        verbose_name_plural = _("trips")

    def __str__(self) -> str:
        return self.code
