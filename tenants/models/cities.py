import re
import uuid
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils.timezone import now
from django.utils.translation import gettext_lazy as _

from tenants import products
from tenants.context import current_city_id
from tenants.isolation import CityBoundModel

_RATE_RANGE = [MinValueValidator(1), MaxValueValidator(1_000_000_000)]
# With the line separators, and the marks that turn the following text around.
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


@cache
def time_zones() -> set[str]:
    """Without the files in the system's zone folder that name no place, or another on each machine."""
    return available_timezones() - {"Factory", "localtime", "posixrules"}


def validate_time_zone(name: str) -> None:
    if name not in time_zones():
        raise ValidationError(_("“%(name)s” is not a time zone such as Europe/Berlin."), params={"name": name})


def validate_one_line(text: str) -> None:
    if _CONTROL_CHARACTER.search(text):
        raise ValidationError(_("This must be one line, without tabs or other control characters."))


class Plan(models.Model):
    name = models.CharField(_("name"), max_length=100, unique=True)
    includes_api = models.BooleanField(_("includes the API"), default=True)
    rate_limit = models.PositiveIntegerField(_("requests per minute and key"), default=6000, validators=_RATE_RANGE)
    products = models.JSONField(_("products"), null=True, blank=True)
    """Their names, or None for all."""

    class Meta:
        ordering = ["name"]
        verbose_name = _("plan")
        verbose_name_plural = _("plans")

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        if self.products is not None:
            stored = Plan.objects.filter(pk=self.pk).values_list("products", flat=True).first()
            self.products = products.checked(self.products, held=stored or ())


class Municipality(CityBoundModel):
    city_column = "id"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    slug = models.SlugField(_("short name"), max_length=63, unique=True)
    name = models.CharField(_("name"), max_length=200, validators=[validate_one_line])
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
        indexes = [models.Index(fields=["name"], name="cities_by_name")]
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

    def has_product(self, product: str | None) -> bool:
        return products.includes(self.plan.products, product)

    @property
    def rate_limit(self) -> int:
        return self.rate_limit_override or self.plan.rate_limit


class DeletedCity(models.Model):
    """All that stays of a deleted city."""

    city_id = models.UUIDField(_("city id"), db_index=True)
    slug = models.CharField(_("short name"), max_length=63)
    name = models.CharField(_("name"), max_length=200)
    deleted_by = models.TextField(_("deleted by"))
    started_at = models.DateTimeField(_("deletion begun"), default=now)
    finished_at = models.DateTimeField(_("deletion finished"), null=True)

    class Meta:
        ordering = ["-started_at"]
        verbose_name = _("deleted city")
        verbose_name_plural = _("deleted cities")

    def __str__(self) -> str:
        return self.name


def current_city() -> Municipality:
    return Municipality.objects.select_related("plan").get(pk=current_city_id())
