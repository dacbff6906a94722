from datetime import datetime
from zoneinfo import ZoneInfo

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils.timezone import now
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from apikeys.models import MODES, Application
from project.transit.bookings import phones
from project.transit.models.timetable import CODE_LENGTH
from project.transit.timetable.clock import on_readers_clock
from tenants.encryption import EncryptedTextField
from tenants.ids import new_id, public_id
from tenants.isolation import TenantModel, city_field
from tenants.models import QueuedMessage


class Booking(TenantModel):
    """It copies what it needs from the timetable, and so outlives the version that it was made in.

    It also keeps the promise: what the passenger was last told. `bookings.seating` derives the ride and the flag from
    that and the present timetable.
    """

    personal_fields = ("name", "phone")

    ID_PREFIX = "bkg"

    class Status(models.TextChoices):
        CONFIRMED = "confirmed", _("Confirmed")
        CANCELLED = "cancelled", pgettext_lazy("booking", "Cancelled")

    class Flag(models.TextChoices):
        NOT_SERVED = "not_served", _("The timetable no longer has this ride")
        RESCHEDULED = "rescheduled", _("The departure time has changed")
        NO_SEAT = "no_seat", _("The ride has no room for this booking")

    class Sms(models.TextChoices):
        PENDING = "pending", _("Waiting to be sent")
        SENT = "sent", _("Sent")
        FAILED = "failed", _("Could not be sent")
        NO_GATEWAY = "no_gateway", _("None sent: no SMS gateway is set up")
        TEST_MODE = "test_mode", _("None sent: test booking")
        NO_NUMBER = "no_number", _("None sent: the number is erased")

    id = models.UUIDField(primary_key=True, default=new_id, editable=False)
    municipality = city_field(db_index=False)
    livemode = models.BooleanField(_("mode"), choices=MODES, default=True)
    application = models.ForeignKey(
        Application, models.PROTECT, null=True, blank=True, related_name="+", verbose_name=_("booked through")
    )
    status = models.CharField(_("status"), max_length=10, choices=Status, default=Status.CONFIRMED)
    flag = models.CharField(max_length=20, choices=Flag, blank=True)
    needs_attention = models.BooleanField(default=False, help_text="Flagged, and the city has not dealt with it yet")
    sms_status = models.CharField(_("SMS"), max_length=10, choices=Sms, blank=True)

    date = models.DateField(_("day"))
    trip = models.CharField(_("trip"), max_length=CODE_LENGTH)
    line = models.CharField(max_length=CODE_LENGTH)
    line_name = models.CharField(_("line"))
    from_stop = models.CharField(max_length=CODE_LENGTH)
    from_name = models.CharField(_("from"))
    to_stop = models.CharField(max_length=CODE_LENGTH)
    to_name = models.CharField(_("to"))
    timezone = models.CharField(max_length=64)
    departure_at = models.DateTimeField(_("departure"))
    arrival_at = models.DateTimeField(_("arrival"), null=True, blank=True)
    pickup_time = models.DateTimeField(null=True, blank=True, help_text="As requested")

    promised_departure_at = models.DateTimeField(_("departure as last told"))
    told_off = models.BooleanField(default=False, help_text="The passenger was last told that there is no ride")

    # Which places it takes: see bookings.seats.
    run = models.IntegerField()
    from_position = models.PositiveIntegerField()
    to_position = models.PositiveIntegerField()
    occupied_until = models.DateTimeField()
    passengers = models.PositiveSmallIntegerField(_("passengers"), default=1, validators=[MinValueValidator(1)])
    wheelchairs = models.PositiveSmallIntegerField(_("of them in a wheelchair"), default=0)

    name = EncryptedTextField(_("name"), blank=True)
    phone = EncryptedTextField(_("phone"), blank=True)
    phone_digest = models.CharField(max_length=64, blank=True, help_text="Finds a number; empty once erased")

    version = models.PositiveIntegerField(default=1)
    created_at = models.DateTimeField(_("booked"), default=now)
    updated_at = models.DateTimeField(default=now)
    cancelled_at = models.DateTimeField(pgettext_lazy("booking", "cancelled"), null=True, blank=True)

    class Meta(TenantModel.Meta):
        indexes = [
            models.Index(fields=["municipality", "livemode", "id"], name="bookings_by_age"),
            models.Index(fields=["municipality", "livemode", "status", "id"], name="bookings_by_status"),
            models.Index(fields=["municipality", "livemode", "date", "id"], name="bookings_by_day"),
            models.Index(fields=["municipality", "date", "trip"], name="bookings_by_trip"),
            models.Index(fields=["municipality", "updated_at"], name="bookings_by_change"),
            models.Index(fields=["municipality", "departure_at"], name="bookings_by_departure"),
            models.Index(fields=["municipality", "phone_digest"], name="bookings_by_phone"),
            models.Index(
                fields=["municipality", "occupied_until"],
                condition=models.Q(phone_digest__gt=""),
                name="bookings_to_erase",
            ),
        ]
        verbose_name = _("booking")
        verbose_name_plural = _("bookings")

    def __str__(self) -> str:
        return f"{self.line_name}, {on_readers_clock(self.departure_at, self.zone):%d.%m.%Y %H:%M}"

    @property
    def public_id(self) -> str:
        return public_id(self.ID_PREFIX, self.id)

    @property
    def dialable_phone(self) -> str:
        return self.phone and phones.as_dialled(self.phone)

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    @property
    def has_seat(self) -> bool:
        return self.status == self.Status.CONFIRMED and self.flag in SEATED_FLAGS

    def rides_after(self, moment: datetime) -> bool:
        """Whether it has a seat on a ride that leaves later."""
        return self.has_seat and moment < self.departure_at

    @property
    def last_departure_at(self) -> datetime:
        """A ride that was moved to an earlier time is still to come for a passenger who does not know."""
        return max(self.departure_at, self.promised_departure_at)

    @property
    def can_be_cancelled(self) -> bool:
        return self.status == self.Status.CONFIRMED and now() < self.last_departure_at

    @property
    def can_be_corrected(self) -> bool:
        return self.can_be_cancelled and bool(self.phone_digest)

    @property
    def news(self) -> str:
        """What its flag means for the passenger."""
        return self.describe(self.flag, self.departure_at) if self.flag else ""

    def describe(self, flag: str, departure_at: datetime) -> str:
        """What that flag and that departure would mean for the passenger."""
        if flag != self.Flag.RESCHEDULED:
            return str(self.Flag(flag).label)
        known, new = (on_readers_clock(at, self.zone) for at in (self.promised_departure_at, departure_at))
        style = "%H:%M" if known.date() == new.date() else "%d.%m. %H:%M"
        if self.told_off and now() < departure_at:
            message = _("There is a seat after all, at %(new)s")
        else:
            message = _("The ride leaves at %(new)s instead of %(known)s")
        return str(message % {"new": new.strftime(style), "known": known.strftime(style)})


SEATED_FLAGS = ("", Booking.Flag.RESCHEDULED.value)


class QueuedSms(QueuedMessage):
    """A message that the gateway has not taken yet. The number stays on the booking."""

    booking = models.ForeignKey(Booking, models.CASCADE, related_name="queued_sms")
    text = models.TextField()
    unanswered = models.PositiveSmallIntegerField(default=0, help_text="Attempts whose outcome is unknown")


class PrivacySettings(TenantModel):
    retention_days = models.PositiveSmallIntegerField(
        _("days to keep names and phone numbers after the ride"),
        default=30,
        validators=[MinValueValidator(1), MaxValueValidator(3650)],
    )

    class Meta(TenantModel.Meta):
        constraints = [models.UniqueConstraint(fields=["municipality"], name="one_privacy_setting_per_city")]
        verbose_name = _("passenger data")
        verbose_name_plural = _("passenger data")

    def __str__(self) -> str:
        return str(self._meta.verbose_name)
