"""Mail about an application goes to its contact, and to those who can change it."""

from collections.abc import Mapping
from typing import Any

from django.utils import timezone

from apikeys.models import Application
from tenants.mail import queue_mail
from tenants.models import Membership, User, current_city


def mail_about(application: Application | None, template: str, context: Mapping[str, Any]) -> None:
    """Without an application, the matter is the present city's own."""
    if application and application.is_operator:
        people = User.objects.filter(is_superuser=True)
    else:
        people = User.objects.filter(memberships__in=Membership.objects.filter(role=Membership.Role.ADMINISTRATOR))
    recipients = list(people.filter(is_active=True).values_list("email", flat=True))
    if application:
        recipients.append(application.contact_email)
    city = current_city()
    with timezone.override(city.zone):
        queue_mail(recipients, template, {"city": city, "application": application, **context})
