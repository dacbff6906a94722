"""Where events are sent."""

from datetime import datetime
from typing import TYPE_CHECKING

import msgspec
from django.conf import settings
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from apikeys.models import MODES, Application
from tenants.encryption import EncryptedTextField
from tenants.ids import new_id, public_id
from tenants.isolation import TenantModel
from webhooks.destinations.http import addresses
from webhooks.destinations.http.profiles import profile_choices

if TYPE_CHECKING:
    from webhooks.destinations.kind import Kind

ENDPOINT_PREFIX = "we"
WEBHOOK_KIND = "webhook"


def default_profile() -> str:
    return settings.STADTTOR_DEFAULT_PROFILE


class Endpoint(TenantModel):
    class DisabledBy(models.TextChoices):
        REQUEST = "request", _("Disabled on request")
        FAILURES = "failures", _("Disabled after five days without success")
        BLOCKED = "blocked", _("Disabled because an event that others wait for could not be delivered")
        GONE = "gone", _("Disabled because the receiver answered that it is gone for good")

    class Consent(models.TextChoices):
        """Why a recipient who has to agree gets nothing. Blank once they have agreed, and where nobody is asked."""

        AWAITED = "awaited", _("Not confirmed yet")
        WITHDRAWN = "withdrawn", _("Unsubscribed")

    id = models.UUIDField(primary_key=True, default=new_id, editable=False)
    # Without choices, so that a new kind in `destinations/kinds.py` needs no migration.
    kind = models.CharField(_("kind"), max_length=20, default=WEBHOOK_KIND, db_default=WEBHOOK_KIND)
    application = models.ForeignKey(
        Application, models.PROTECT, null=True, blank=True, related_name="endpoints", verbose_name=_("application")
    )
    livemode = models.BooleanField(_("mode"), choices=MODES, default=True)
    url = EncryptedTextField(_("URL"))  # or the kind's other address; many receivers keep a token in it
    description = models.CharField(_("description"), max_length=500, blank=True)
    events = models.JSONField(_("events"), default=list)
    scopes = models.JSONField(_("scopes"), default=list, blank=True, help_text=_("The most that it may receive."))
    profile = models.CharField(_("profile"), max_length=20, choices=profile_choices, default=default_profile)
    filter = models.JSONField(_("filter"), default=dict, blank=True)
    ordered = models.BooleanField(_("in order"), default=False, db_default=False)
    max_per_minute = models.PositiveIntegerField(_("requests per minute"), null=True, blank=True)
    batch_size = models.PositiveSmallIntegerField(_("events per request"), default=1, db_default=1)
    template = EncryptedTextField(_("template"), blank=True)  # JSON text, in which some receivers want a token
    language = models.CharField(
        _("language"), max_length=10, choices=settings.LANGUAGES, blank=True, default="", db_default=""
    )
    consent = models.CharField(_("consent"), max_length=10, choices=Consent, blank=True, default="", db_default="")
    consent_asked_at = models.DateTimeField(null=True, blank=True, editable=False)
    headers_json = EncryptedTextField(blank=True, editable=False)
    auth_json = EncryptedTextField(blank=True, editable=False, default="", db_default="")
    client_certificate_json = EncryptedTextField(blank=True, editable=False, default="", db_default="")
    ca_certificate = EncryptedTextField(blank=True, editable=False, default="", db_default="")
    secret = EncryptedTextField(blank=True, editable=False)
    previous_secret = EncryptedTextField(blank=True, editable=False)
    previous_secret_expires_at = models.DateTimeField(_("old secret valid until"), null=True, blank=True)
    disabled_by = models.CharField(max_length=10, choices=DisabledBy, blank=True)
    key_ids = models.JSONField(default=list, blank=True, help_text="The keys that made or changed it")
    check_ids = models.JSONField(default=list, blank=True, help_text="The deliveries of the latest receiver check")
    revision = models.PositiveIntegerField(default=0, db_default=0, help_text="The number of its present `Revision`")
    created_at = models.DateTimeField(_("created"), default=timezone.now, editable=False)
    deleted_at = models.DateTimeField(null=True, blank=True, editable=False)

    revealed_secret: str | None = None
    """Set only on the object that creating or rotating returns."""

    class Meta(TenantModel.Meta):
        constraints = [
            # The API shows a key only its application's endpoints, and only those can get personal fields.
            models.CheckConstraint(
                condition=models.Q(kind=WEBHOOK_KIND) | models.Q(application=None),
                name="applications_have_only_webhooks",
                violation_error_message=_("Only a webhook can belong to an application."),
            )
        ]
        indexes = [
            models.Index(fields=["deleted_at"], condition=models.Q(deleted_at__isnull=False), name="endpoints_deleted"),
            models.Index(
                fields=["previous_secret_expires_at"],
                condition=models.Q(previous_secret_expires_at__isnull=False),
                name="endpoints_with_old_secret",
            ),
        ]
        verbose_name = _("webhook endpoint")
        verbose_name_plural = _("webhook endpoints")

    def __str__(self) -> str:
        return self.description or self.origin

    @classmethod
    def existing(cls) -> models.QuerySet["Endpoint"]:
        """A deleted endpoint's row stays until its deliveries are gone."""
        return cls.objects.filter(deleted_at=None)

    @property
    def public_id(self) -> str:
        return public_id(ENDPOINT_PREFIX, self.id)

    @property
    def destination_kind(self) -> "Kind":
        from webhooks.destinations.kinds import KINDS  # the destinations import this module

        return KINDS[self.kind]

    @property
    def origin(self) -> str:
        return self.destination_kind.origin(self.url)

    @property
    def headers(self) -> dict[str, str]:
        return msgspec.json.decode(self.headers_json or "{}", type=dict[str, str])

    @property
    def auth(self) -> dict[str, str] | None:
        return msgspec.json.decode(self.auth_json, type=dict[str, str]) if self.auth_json else None

    @property
    def client_certificate(self) -> dict[str, str] | None:
        stored = self.client_certificate_json
        return msgspec.json.decode(stored, type=dict[str, str]) if stored else None

    @property
    def sent_header_names(self) -> list[str]:
        """Those beside the profile's."""
        return [*self.headers, "Authorization"] if self.auth_json else list(self.headers)

    @property
    def credentials(self) -> list[str]:
        """Which of them it has, for the audit log."""
        return [name for name in ("auth", "client_certificate", "ca_certificate") if getattr(self, name)]

    @property
    def overlap_ends_at(self) -> datetime | None:
        ends = self.previous_secret_expires_at
        return ends if ends and ends > timezone.now() else None

    @property
    def present_revision(self) -> "Revision":
        """Not stored until a change replaces it."""
        return Revision(
            municipality_id=self.municipality_id,
            endpoint=self,
            number=self.revision,
            url=self.url,
            profile=self.profile,
            header_names=self.sent_header_names,
            batch_size=self.batch_size,
            template=self.template,
            language=self.language,
        )


class Revision(TenantModel):
    """Where and how an endpoint was called before a change.

    An attempt records only the number, so the log can show what was really called without holding a URL.
    """

    id = models.UUIDField(primary_key=True, default=new_id, editable=False)
    endpoint = models.ForeignKey(Endpoint, models.CASCADE, related_name="revisions", db_index=False)
    number = models.PositiveIntegerField()
    url = EncryptedTextField()
    profile = models.CharField(max_length=20)
    header_names = models.JSONField(default=list)
    batch_size = models.PositiveSmallIntegerField(default=1, db_default=1)
    template = EncryptedTextField(blank=True)
    language = models.CharField(max_length=10, blank=True, default="", db_default="")
    replaced_at = models.DateTimeField(default=timezone.now)

    class Meta(TenantModel.Meta):
        constraints = [models.UniqueConstraint(fields=["endpoint", "number"], name="one_revision_per_number")]

    @property
    def origin(self) -> str:
        return self.endpoint.destination_kind.origin(self.url)


def origin_of(url: str) -> str:
    """The URL without path and query, in which many receivers keep a token. Fit for mail and the audit log."""
    scheme, host, port, _path = addresses.parse(url)
    return f"{scheme}://{f'[{host}]' if ':' in host else host}:{port}".removesuffix(":443")
