"""The ways into a city besides a password, and the record of all sign-ins."""

from typing import Self

from django.db import models
from django.utils.timezone import now
from django.utils.translation import gettext_lazy as _

from tenants.encryption import EncryptedTextField
from tenants.ids import new_id
from tenants.isolation import TenantModel, city_field
from tenants.models.people import RoleHolder
from tenants.models.records import AuditEntry, InAuditFeed, feed_indexes


class SignInEntry(InAuditFeed, TenantModel):
    """Apart from the audit log, because these expire. One without a city is for operators only."""

    class Event(models.TextChoices):
        SUCCEEDED = "succeeded", _("Signed in")
        CODE_REQUESTED = "code_requested", _("Password right, code requested")
        FAILED = "failed", _("Sign-in failed")
        LOCKED_OUT = "locked_out", _("Locked out")
        PASSWORD_CHANGED = "password_changed", _("Password changed")
        TWO_FACTOR_ENABLED = "two_factor_enabled", _("Two-step sign-in set up")
        TWO_FACTOR_DISABLED = "two_factor_disabled", _("Two-step sign-in removed")
        TWO_FACTOR_RESET = "two_factor_reset", _("Two-step sign-in reset by the operator")
        RECOVERY_CODES_RENEWED = "recovery_codes_renewed", _("Recovery codes renewed")

    class Method(models.TextChoices):
        PASSWORD = "password", _("Password")
        APP_CODE = "app_code", _("Code from the app")
        RECOVERY_CODE = "recovery_code", _("Recovery code")
        RESET_LINK = "reset_link", _("Link by e-mail")
        INVITATION = "invitation", _("Invitation link")
        PORTAL = "portal", _("Portal")
        PROVIDER = "provider", _("Single sign-on")
        OPERATOR = "operator", _("Operator")

    class Reason(models.TextChoices):
        LINK_SPENT = "link_spent", _("The link was used or had expired")
        NOT_ADMITTED = "not_admitted", _("Neither invited nor in an admitted group")
        TOO_MANY_GROUPS = "too_many_groups", _("The provider left out the groups")
        PROVIDER_ERROR = "provider_error", _("No valid answer from the provider")

    id = models.UUIDField(primary_key=True, default=new_id, editable=False)
    municipality = city_field(db_index=False, null=True)
    created_at = models.DateTimeField(_("time"), default=now)
    event = models.CharField(_("what"), max_length=30, choices=Event)
    person = models.TextField(_("person"), blank=True)
    method = models.CharField(_("method of signing in"), max_length=20, choices=Method)
    address = models.CharField(_("IP address"), max_length=45, blank=True)
    reason = models.CharField(_("reason"), max_length=20, choices=Reason, blank=True)

    class Meta(TenantModel.Meta):
        indexes = [models.Index(fields=["municipality", "id"], name="sign_ins_by_city"), *feed_indexes("sign_ins")]
        verbose_name = _("sign-in")
        verbose_name_plural = _("sign-ins")

    def __str__(self) -> str:
        return self.get_event_display()

    @property
    def action(self) -> str:
        """Its name among the audit log's actions."""
        return f"sign_in.{self.event}"

    def as_audit_entry(self) -> AuditEntry:
        return AuditEntry(
            id=self.id,
            position=self.position,
            municipality=self.municipality,
            created_at=self.created_at,
            channel=AuditEntry.Channel.ADMIN,
            actor=self.person,
            action=self.action,
            after={"method": self.method, "address": self.address or None, "reason": self.reason or None},
        )


class PortalSession(RoleHolder):
    """A link with which the operator's application sends someone into a city, and then the session that it opened."""

    is_exported = False

    id = models.UUIDField(primary_key=True, default=new_id, editable=False)
    token_digest = models.CharField(max_length=64, unique=True)
    email = models.EmailField(_("e-mail address"), max_length=150)
    return_url = models.TextField(blank=True)
    expires_at = models.DateTimeField(_("link valid until"))
    used_at = models.DateTimeField(null=True, blank=True)
    operator_key = models.ForeignKey("apikeys.OperatorKey", models.PROTECT, null=True, blank=True, related_name="+")

    def __str__(self) -> str:
        return self.email

    @classmethod
    def in_force(cls) -> models.QuerySet[Self]:
        """Those whose operator key is valid. Asked at each use, which also catches a link made during a revocation."""
        return cls.objects.filter(operator_key__revoked_at=None).exclude(operator_key__expires_at__lte=now())


class IdentityProvider(TenantModel):
    """A city's OpenID Connect provider."""

    local_fields = ("tried_at", "is_required")  # the provider does not know another installation's address yet

    id = models.UUIDField(primary_key=True, default=new_id, editable=False)
    issuer = models.CharField(_("issuer"), max_length=500)
    client_id = models.CharField(_("client ID"), max_length=255)
    client_secret = EncryptedTextField(_("client secret"))
    scopes = models.CharField(_("OpenID scopes"), max_length=500, default="openid email profile")
    groups_claim = models.CharField(_("claim with the groups"), max_length=100, default="groups")
    administrator_groups = models.JSONField(_("groups of administrators"), default=list, blank=True)
    viewer_groups = models.JSONField(_("groups of viewers"), default=list, blank=True)
    metadata = models.JSONField(default=dict, blank=True, help_text="What is needed of its discovery document")
    tried_at = models.DateTimeField(_("tried successfully"), null=True, blank=True)
    is_required = models.BooleanField(_("required"), default=False)

    class Meta(TenantModel.Meta):
        constraints = [models.UniqueConstraint(fields=["municipality"], name="one_provider_per_city")]
        verbose_name = _("identity provider")
        verbose_name_plural = _("single sign-on")

    def __str__(self) -> str:
        return self.issuer
