import uuid
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from django.contrib.auth.models import AbstractUser
from django.core.exceptions import ValidationError
from django.core.serializers.json import DjangoJSONEncoder
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models.functions import Lower
from django.utils.timezone import now
from django.utils.translation import gettext_lazy as _
from django_otp.models import Device, ThrottlingMixin

from tenants.context import current_city_id
from tenants.encryption import EncryptedTextField
from tenants.ids import new_id
from tenants.isolation import CityBoundModel, Refusal, TenantModel, city_field

_RATE_RANGE = [MinValueValidator(1), MaxValueValidator(1_000_000_000)]
time_zones = cache(available_timezones)


def validate_time_zone(name: str) -> None:
    if name not in time_zones():
        raise ValidationError(_("“%(name)s” is not a time zone such as Europe/Berlin."), params={"name": name})


class Plan(models.Model):
    name = models.CharField(_("name"), max_length=100, unique=True)
    includes_api = models.BooleanField(_("includes the API"), default=True)
    rate_limit = models.PositiveIntegerField(_("requests per minute and key"), default=6000, validators=_RATE_RANGE)

    class Meta:
        ordering = ["name"]
        verbose_name = _("plan")
        verbose_name_plural = _("plans")

    def __str__(self) -> str:
        return self.name


class Municipality(CityBoundModel):
    city_column = "id"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    slug = models.SlugField(_("short name"), max_length=63, unique=True)
    name = models.CharField(_("name"), max_length=200)
    timezone = models.CharField(_("time zone"), max_length=64, default="Europe/Berlin", validators=[validate_time_zone])
    is_active = models.BooleanField(_("active"), default=True)
    plan = models.ForeignKey(Plan, models.PROTECT, related_name="+", verbose_name=_("plan"))
    api_override = models.BooleanField(
        _("API for this city"), null=True, blank=True, help_text=_("Unless set, the plan decides.")
    )
    rate_limit_override = models.PositiveIntegerField(
        _("requests per minute and key for this city"),
        null=True,
        blank=True,
        validators=_RATE_RANGE,
        help_text=_("Unless set, the plan decides."),
    )
    requires_two_factor = models.BooleanField(
        _("require two-step sign-in"),
        default=False,
        help_text=_("Everyone then needs a code from an app besides their password, and is asked to set that up."),
    )
    created_at = models.DateTimeField(_("created"), default=now, editable=False)

    class Meta(CityBoundModel.Meta):
        ordering = ["name"]
        verbose_name = _("city")
        verbose_name_plural = _("cities")

    def __str__(self) -> str:
        return self.name

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    @property
    def has_api(self) -> bool:
        return self.plan.includes_api if self.api_override is None else self.api_override

    @property
    def rate_limit(self) -> int:
        return self.rate_limit_override or self.plan.rate_limit


def current_city() -> Municipality:
    return Municipality.objects.select_related("plan").get(pk=current_city_id())


class User(AbstractUser):
    """A person who signs in: an operator (a superuser), or staff of any number of cities."""

    reset_requested_at = models.DateTimeField(null=True, editable=False)

    class Meta:
        constraints = [
            models.UniqueConstraint(Lower("email"), condition=~models.Q(email=""), name="one_user_per_email")
        ]

    def __str__(self) -> str:
        return self.email or self.username

    @property
    def has_two_factor(self) -> bool:
        return hasattr(self, "authenticator")


class Authenticator(ThrottlingMixin, Device):
    """A person's authenticator app. django-otp's own device for this would keep the secret in plain text."""

    user = models.OneToOneField(User, models.CASCADE, related_name="authenticator")
    secret = EncryptedTextField()
    next_step = models.BigIntegerField(default=0, help_text="Codes of earlier time steps are used up")
    recovery_digests = models.JSONField(default=list)

    def get_throttle_factor(self) -> int:
        return 1


class Membership(TenantModel):
    class Role(models.TextChoices):
        ADMINISTRATOR = "administrator", _("Administrator")
        VIEWER = "viewer", _("Viewer")

    user = models.ForeignKey(User, models.CASCADE, related_name="memberships", verbose_name=_("person"))
    role = models.CharField(_("role"), max_length=20, choices=Role)
    created_at = models.DateTimeField(_("member since"), default=now, editable=False)

    class Meta(TenantModel.Meta):
        constraints = [models.UniqueConstraint(fields=["municipality", "user"], name="one_membership_per_city")]
        verbose_name = _("team member")
        verbose_name_plural = _("team")

    def __str__(self) -> str:
        return str(self.user)


class Invitation(TenantModel):
    """An open invitation. Its link is derived from the id, so the table holds no secret."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    email = models.EmailField(_("e-mail address"), max_length=150)  # it becomes the user name
    role = models.CharField(_("role"), max_length=20, choices=Membership.Role)
    invited_by = models.TextField(_("invited by"), blank=True)
    expires_at = models.DateTimeField(_("link valid until"))

    class Meta(TenantModel.Meta):
        constraints = [models.UniqueConstraint(fields=["municipality", "email"], name="one_invitation_per_address")]
        ordering = ["email"]
        verbose_name = _("invitation")
        verbose_name_plural = _("open invitations")

    def __str__(self) -> str:
        return self.email

    @property
    def has_expired(self) -> bool:
        return self.expires_at <= now()


class AuditEntry(TenantModel):
    class Channel(models.TextChoices):
        ADMIN = "admin", _("Admin")
        API = "api", _("API")
        COMMAND = "command", _("Command")
        SYSTEM = "system", _("Automatic")

    refusals = tuple(Refusal(operation, "The audit log is append-only") for operation in ("UPDATE", "DELETE"))

    id = models.UUIDField(primary_key=True, default=new_id, editable=False)
    municipality = city_field(db_index=False)
    created_at = models.DateTimeField(_("time"), default=now)
    channel = models.CharField(_("via"), max_length=10, choices=Channel)
    actor = models.TextField(_("who"))
    action = models.CharField(_("what"), max_length=100)
    object_type = models.CharField(max_length=100)
    object_id = models.CharField(max_length=255)
    object_name = models.TextField(_("object"))
    before = models.JSONField(_("before"), default=dict, encoder=DjangoJSONEncoder)
    after = models.JSONField(_("after"), default=dict, encoder=DjangoJSONEncoder)

    class Meta(TenantModel.Meta):
        indexes = [
            models.Index(fields=["municipality", "id"], name="audit_by_city"),
            models.Index(fields=["municipality", "object_id", "id"], name="audit_by_object"),
            models.Index(fields=["municipality", "action", "id"], name="audit_by_action"),
        ]
        verbose_name = _("audit entry")
        verbose_name_plural = _("audit log")


class QueuedMail(TenantModel):
    """A mail not yet handed to the mail server. Account mail belongs to no city."""

    municipality = city_field(null=True)
    recipient = models.EmailField(_("recipient"))
    subject = models.TextField(_("subject"))
    body = EncryptedTextField()  # may hold an invitation link
    created_at = models.DateTimeField(default=now)
    next_attempt_at = models.DateTimeField(default=now, db_index=True)
    last_error = models.TextField(_("last error"), blank=True)

    class Meta(TenantModel.Meta):
        verbose_name = _("waiting e-mail")
        verbose_name_plural = _("waiting e-mails")

    def __str__(self) -> str:
        return self.subject


class Installation(models.Model):
    """Check values, by which a process learns whether it holds this database's secrets. A row per key in use."""

    secret_key_check = models.CharField(max_length=64)
    encryption_check = EncryptedTextField()


class Submission(models.Model):
    """That a form was sent. Holds nothing of what it said."""

    digest = models.CharField(primary_key=True, max_length=64)
    created_at = models.DateTimeField(default=now)
