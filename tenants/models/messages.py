from datetime import timedelta

from django.db import models
from django.utils.timezone import now
from django.utils.translation import gettext_lazy as _

from tenants.db import clock
from tenants.encryption import EncryptedTextField
from tenants.isolation import TenantModel, city_field
from tenants.models.people import Invitation


class QueuedMessage(TenantModel):
    """A message that is tried until a server takes it. The sender then deletes the row."""

    created_at = models.DateTimeField(default=now)
    next_attempt_at = models.DateTimeField(default=now, db_index=True)

    class Meta(TenantModel.Meta):
        abstract = True

    def claim(self, shortest_wait: timedelta, longest_wait: timedelta) -> bool:
        """Plan the next attempt before making this one. False if another worker was first.

        The wait is the message's age, so it doubles with each failure.
        """
        moment = clock.now()
        wait = min(max(moment - self.created_at, shortest_wait), longest_wait)
        unclaimed = type(self).objects.filter(pk=self.pk, next_attempt_at=self.next_attempt_at)
        return bool(unclaimed.update(next_attempt_at=moment + wait))


class QueuedMail(QueuedMessage):
    """A mail not yet handed to the mail server. Account mail belongs to no city."""

    is_exported = False  # its links lead to this installation

    municipality = city_field(null=True)
    recipient = models.EmailField(_("recipient"))
    subject = models.TextField(_("subject"))
    body = EncryptedTextField()  # may hold an invitation link
    last_error = models.TextField(_("last error"), blank=True)
    is_refused = models.BooleanField(default=False, help_text="For good, so it only waits for someone to see that")
    server_failed_at = models.DateTimeField(null=True, help_text="When the server last took no mail at all")
    expires_at = models.DateTimeField(null=True, help_text="When its link stops working")
    invitation = models.ForeignKey(Invitation, models.CASCADE, null=True, related_name="mails")

    class Meta(QueuedMessage.Meta):
        verbose_name = _("waiting e-mail")
        verbose_name_plural = _("waiting e-mails")

    def __str__(self) -> str:
        return self.subject
