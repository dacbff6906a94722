import uuid
from typing import Any, ClassVar

from django.contrib.auth.models import AbstractUser
from django.core.exceptions import ValidationError
from django.db import models
from django.db.models.functions import Lower
from django.utils.timezone import now
from django.utils.translation import gettext_lazy as _
from django_otp.models import Device, ThrottlingMixin

from tenants.encryption import EncryptedTextField
from tenants.isolation import TenantModel


class User(AbstractUser):
    """A person who signs in: an operator (a superuser), or staff of any number of cities."""

    reset_requested_at = models.DateTimeField(null=True, editable=False)
    is_external = models.BooleanField(default=False, editable=False)
    """Known only through one city's identity provider. The address is then a mere label, by which nothing is found."""
    session_generation = models.PositiveIntegerField(default=0, editable=False)
    """Raising it ends all of the person's sessions."""

    class Meta:
        constraints = [
            models.UniqueConstraint(
                Lower("email"), condition=~models.Q(email="") & models.Q(is_external=False), name="one_user_per_email"
            )
        ]
        indexes = [models.Index(fields=["email"], name="users_by_email")]

    def __str__(self) -> str:
        return self.email or self.username

    def set_password(self, raw_password: str | None) -> None:
        super().set_password(raw_password)
        self.reset_requested_at = None  # The mailed link has just stopped working.

    def get_session_auth_hash(self) -> str:
        of_password = super().get_session_auth_hash()
        return f"{of_password}.{self.session_generation}" if self.session_generation else of_password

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


class RoleHolder(TenantModel):
    """What gives someone a role in a city. An integrator's is for one application."""

    class Role(models.TextChoices):
        ADMINISTRATOR = "administrator", _("Administrator")
        VIEWER = "viewer", _("Viewer")
        INTEGRATOR = "integrator", _("Integrator")

    role = models.CharField(_("role"), max_length=20, choices=Role)
    # A reference to an app above this one. As a foreign key, the database keeps it within the city.
    application = models.ForeignKey(
        "apikeys.Application", models.PROTECT, null=True, blank=True, related_name="+", verbose_name=_("application")
    )

    class Meta(TenantModel.Meta):
        abstract = True
        constraints: ClassVar[list[models.BaseConstraint]] = [
            models.CheckConstraint(
                condition=models.Q(role="integrator", application__isnull=False)
                | (~models.Q(role="integrator") & models.Q(application__isnull=True)),
                name="%(class)s_application_fits_role",
            )
        ]

    def clean(self) -> None:
        self.check_role(self.role, self.application)

    @classmethod
    def check_role(cls, role: str, application: Any) -> None:
        if role == cls.Role.INTEGRATOR and not application:
            raise ValidationError({"application": _("An integrator needs an application.")})
        if role != cls.Role.INTEGRATOR and application:
            text = _("Only an integrator is limited to one application. Choose that role, or no application.")
            raise ValidationError({"application": text})
        if application and application.is_operator:
            raise ValidationError({"application": _("The operator's own application cannot have integrators.")})

    @classmethod
    def possible_applications(cls) -> models.QuerySet[Any]:
        model: Any = cls._meta.get_field("application").related_model
        return model.objects.filter(is_operator=False)  # type: ignore[no-any-return]

    @property
    def role_label(self) -> str:
        return f"{self.get_role_display()}: {self.application}" if self.application_id else self.get_role_display()

    @property
    def role_fields(self) -> list[str]:
        """For the audit log."""
        return ["role", "application"] if self.application_id else ["role"]


class Membership(RoleHolder):
    is_exported = False  # accounts span cities, so an import invites the team again

    user = models.ForeignKey(User, models.CASCADE, related_name="memberships", verbose_name=_("person"))
    created_at = models.DateTimeField(_("member since"), default=now, editable=False)
    # Who this member is at the city's identity provider, once the two are connected.
    issuer = models.CharField(max_length=500, blank=True)
    subject = models.CharField(max_length=255, blank=True)
    is_by_group = models.BooleanField(default=False, help_text="Membership and role follow the provider's groups")

    class Meta(RoleHolder.Meta):
        constraints = [
            *RoleHolder.Meta.constraints,
            models.UniqueConstraint(fields=["municipality", "user"], name="one_membership_per_city"),
            models.UniqueConstraint(
                fields=["municipality", "issuer", "subject"],
                condition=~models.Q(subject=""),
                name="one_membership_per_subject",
            ),
        ]
        verbose_name = _("team member")
        verbose_name_plural = _("team")

    def __str__(self) -> str:
        return str(self.user)


class Invitation(RoleHolder):
    """An open invitation. Its link is derived from the id, so the table holds no secret."""

    is_exported = False

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    email = models.EmailField(_("e-mail address"), max_length=150)  # it becomes the user name
    invited_by = models.TextField(_("invited by"), blank=True)
    expires_at = models.DateTimeField(_("link valid until"))

    class Meta(RoleHolder.Meta):
        constraints = [
            *RoleHolder.Meta.constraints,
            models.UniqueConstraint(fields=["municipality", "email"], name="one_invitation_per_address"),
        ]
        indexes = [models.Index(fields=["email"], name="invitations_by_email")]
        ordering = ["email"]
        verbose_name = _("invitation")
        verbose_name_plural = _("open invitations")

    def __str__(self) -> str:
        return self.email

    @property
    def has_expired(self) -> bool:
        return self.expires_at <= now()
