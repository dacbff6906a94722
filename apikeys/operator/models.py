from django.db import models
from django.utils.translation import gettext_lazy as _

from apikeys.models import Key, RequestRecord
from tenants.isolation import TenantModel, Trigger, city_field


class OperatorKey(Key):
    class Scope(models.TextChoices):
        MANAGE = "manage", _("Manage all cities")
        PUBLISH = "publish", _("Publish events for all cities")

    triggers = (
        Trigger("DELETE", "A key is revoked, never deleted"),
        Trigger("UPDATE OF revoked_at", "A revocation is permanent", when="OLD.revoked_at IS NOT NULL"),
    )

    name = models.CharField(_("name"), max_length=200)
    scopes = models.JSONField(_("scopes"))
    last_used_at = models.DateTimeField(_("last used"), null=True, blank=True, editable=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["digest"], name="one_operator_key_per_digest")]
        verbose_name = _("operator key")
        verbose_name_plural = _("operator keys")

    def __str__(self) -> str:
        """All of the key but its secret."""
        return f"{self.prefix}_op_{self.id}"


class OperatorRequest(RequestRecord):
    """One that was made with an operator key, and may concern many cities."""

    key = models.CharField(max_length=64, unique=True)


class OperatorRequestInCity(TenantModel, RequestRecord):
    """One below `cities/{slug}/`. It names the city's rows, so it goes when the city is deleted."""

    is_exported = False

    municipality = city_field(db_index=False)

    class Meta(TenantModel.Meta):
        constraints = [models.UniqueConstraint(fields=["municipality", "key"], name="one_operator_request_per_key")]
