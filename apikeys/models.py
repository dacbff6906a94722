from django.core.exceptions import ValidationError
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from apikeys import scopes
from apikeys.auth import rules, tokens
from tenants.ids import new_id
from tenants.isolation import TenantModel, Trigger, city_field

MODES = [(True, _("Live")), (False, _("Test"))]


class Application(TenantModel):
    id = models.UUIDField(primary_key=True, default=new_id, editable=False)
    name = models.CharField(_("name"), max_length=200)
    contact_email = models.EmailField(_("contact e-mail"), blank=True)
    agreement_reference = models.CharField(_("data processing agreement"), max_length=200, blank=True)
    agreement_ends_at = models.DateTimeField(_("agreement ends"), null=True, blank=True)
    announced_end = models.DateTimeField(null=True, blank=True, help_text="The end that a mail has told of")
    is_operator = models.BooleanField(_("run by the operator"), default=False)
    created_at = models.DateTimeField(_("created"), default=timezone.now, editable=False)

    class Meta(TenantModel.Meta):
        constraints = [models.UniqueConstraint(fields=["municipality", "name"], name="one_application_per_name")]
        indexes = [
            models.Index(
                fields=["agreement_ends_at"],
                condition=models.Q(agreement_ends_at__isnull=False),
                name="agreements_by_end",
            )
        ]
        ordering = ["name"]
        verbose_name = _("application")
        verbose_name_plural = _("applications")

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        if Application.objects.filter(name=self.name).exclude(pk=self.pk).exists():
            raise ValidationError({"name": _("This city already has an application of that name.")})
        self.clean_agreement()

    def clean_agreement(self) -> None:
        if self.agreement_ends_at and not self.agreement_reference:
            raise ValidationError({"agreement_reference": _("Name the agreement that ends on that date.")})

    @property
    def has_agreement(self) -> bool:
        return rules.agreement_holds(self.agreement_reference, self.agreement_ends_at, timezone.now())


class Key(models.Model):
    """What a city's key and an operator key have in common."""

    class Status(models.TextChoices):
        ACTIVE = "active", _("Active")
        EXPIRED = "expired", _("Expired")
        REVOKED = "revoked", _("Revoked")

    id = models.CharField(_("key id"), primary_key=True, max_length=16, default=tokens.new_key_id, editable=False)
    prefix = models.CharField(max_length=16, editable=False)
    digest = models.CharField(max_length=64, editable=False)
    expires_at = models.DateTimeField(_("valid until"), null=True, blank=True)
    created_at = models.DateTimeField(_("issued"), default=timezone.now, editable=False)
    created_by = models.TextField(_("issued by"), blank=True, editable=False)
    revoked_at = models.DateTimeField(_("revoked"), null=True, blank=True, editable=False)
    revoked_by = models.TextField(_("revoked by"), blank=True, editable=False)
    revocation_reason = models.CharField(_("reason"), max_length=500, blank=True)

    class Meta:
        abstract = True

    @property
    def status(self) -> Status:
        if rules.key_is_valid(self.revoked_at, self.expires_at, timezone.now()):
            return self.Status.ACTIVE
        return self.Status.REVOKED if self.revoked_at else self.Status.EXPIRED

    @staticmethod
    def valid() -> models.Q:
        """The filter for keys whose status is active."""
        return rules.valid_keys(timezone.now())

    def make_token(self) -> str:
        """Gives the whole key, of which only the digest is kept."""
        token = tokens.new_token(str(self))
        self.digest = tokens.digest(token)
        return token


class ApiKey(TenantModel, Key):
    secret_fields = ("digest",)
    local_fields = ("cleared_for",)

    triggers = (
        Trigger("DELETE", "A key is revoked, never deleted"),
        Trigger(
            "UPDATE",
            "A revocation is permanent",
            when="OLD.revoked_at IS NOT NULL AND (NEW.revoked_at IS NULL OR NEW.revoked_at <> OLD.revoked_at "
            "OR NEW.revoked_by <> OLD.revoked_by OR NEW.revocation_reason <> OLD.revocation_reason)",
        ),
        Trigger(
            "UPDATE",
            "A key keeps its secret, mode and application",
            when="NEW.id <> OLD.id OR NEW.digest <> OLD.digest OR NEW.livemode <> OLD.livemode "
            "OR NEW.application_id <> OLD.application_id",
        ),
    )

    application = models.ForeignKey(Application, models.PROTECT, related_name="keys", verbose_name=_("application"))
    livemode = models.BooleanField(_("mode"), choices=MODES, default=True)
    scopes = models.JSONField(_("scopes"), default=list, blank=True)
    approved_scopes = models.JSONField(_("approved by the operator"), default=list, blank=True, editable=False)
    cleared_for = models.CharField(
        max_length=16, default="", db_default="", blank=True, editable=False, help_text="See `apikeys.approvals`"
    )
    allowed_networks = models.JSONField(_("allowed networks"), default=list, blank=True)  # empty means anywhere
    announced_end = models.DateTimeField(null=True, blank=True, help_text="The end that a mail has told of")
    predecessor = models.ForeignKey(
        "self",
        models.PROTECT,
        null=True,
        blank=True,
        editable=False,
        related_name="successors",
        verbose_name=_("successor of"),
    )
    rotated_with = models.ForeignKey(
        "self",
        models.PROTECT,
        null=True,
        blank=True,
        editable=False,
        related_name="+",
        help_text="The key that asked the API for this one. It need not be the predecessor.",
    )

    revealed_token: str | None = None
    """Set by a route that has just issued the key, for its one answer."""

    class Meta(TenantModel.Meta):
        constraints = [models.UniqueConstraint(fields=["digest"], name="one_key_per_digest")]
        indexes = [
            models.Index(fields=["application", "livemode", "created_at", "id"], name="keys_by_age"),
            models.Index(fields=["expires_at"], condition=models.Q(expires_at__isnull=False), name="keys_by_end"),
            models.Index(fields=["created_at"], name="keys_of_all_cities"),
            models.Index(
                fields=["cleared_for"], condition=models.Q(livemode=True, revoked_at=None), name="keys_by_clearance"
            ),
        ]
        verbose_name = _("API key")
        verbose_name_plural = _("API keys")

    def __str__(self) -> str:
        """All of the key but its secret. Of a key in another system's format, it shows no part."""
        return f"{self.prefix}_{'live' if self.livemode else 'test'}_{self.id}"

    @property
    def successor(self) -> "ApiKey | None":
        """The valid one, of which there is at most one. Once it is revoked or expires, the key can get another."""
        return self.successors.filter(self.valid()).first()

    @property
    def publishing_scopes(self) -> set[str]:
        """Those by which it publishes live events, and which only the operator may grant."""
        return scopes.reserved_to_operator(self.scopes, self.approved_scopes) if self.livemode else set()

    @property
    def unapproved_scopes(self) -> set[str]:
        """Publishing scopes that a city granted, as version 1.0.0 allowed."""
        return self.publishing_scopes.difference(self.approved_scopes)

    @property
    def effective_scopes(self) -> frozenset[str]:
        return scopes.effective(self.scopes, has_agreement=self.application.has_agreement)


class KeyUsage(TenantModel):
    """What requests write, kept apart so that they never wait for a lock on the key itself."""

    key = models.OneToOneField(ApiKey, models.PROTECT, primary_key=True, related_name="usage")
    last_used_at = models.DateTimeField(_("last used"), null=True)
    window_ends = models.FloatField(default=0, help_text="Unix time")
    window_limit = models.BigIntegerField(db_default=0, help_text="The rate limit at the last reservation")
    reserved = models.BigIntegerField(default=0, help_text="Requests handed out to processes in this window")
    refused_at = models.DateTimeField(null=True, help_text="When it last came from outside its allowed networks")
    refused_address = models.TextField(default="", db_default="", help_text="From where; empty if that is unknown")

    class Meta(TenantModel.Meta):
        indexes = [
            models.Index(fields=["refused_at"], condition=models.Q(refused_at__isnull=False), name="keys_refused")
        ]


class RequestRecord(models.Model):
    """A POST that succeeded under an `Idempotency-Key`. Holds ids and keyed hashes, never content."""

    key = models.CharField(max_length=64)
    fingerprint = models.CharField(max_length=64)
    result_ids = models.JSONField(default=list)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        abstract = True


class IdempotentRequest(TenantModel, RequestRecord):
    """One that was made with a city's key."""

    municipality = city_field(db_index=False)
    application = models.ForeignKey(Application, models.CASCADE, related_name="+", db_index=False)
    livemode = models.BooleanField()

    class Meta(TenantModel.Meta):
        constraints = [models.UniqueConstraint(fields=["application", "livemode", "key"], name="one_request_per_key")]


class Disclosure(TenantModel):
    """That an application was given the personal fields of a record, such as a booking."""

    class Channel(models.TextChoices):
        API = "api", _("API")
        FEED = "feed", _("Event feed")
        WEBHOOK = "webhook", _("Webhook")

    subject = models.CharField(max_length=255, help_text="The record's public id")
    application = models.ForeignKey(Application, models.PROTECT, related_name="+", verbose_name=_("application"))
    channel = models.CharField(_("via"), max_length=10, choices=Channel)
    first_at = models.DateTimeField(_("first"))
    last_at = models.DateTimeField(_("last"))

    class Meta(TenantModel.Meta):
        constraints = [
            models.UniqueConstraint(fields=["subject", "application", "channel"], name="one_disclosure_per_way")
        ]
