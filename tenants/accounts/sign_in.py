"""What signing in with a password needs besides Django and django-axes."""

from datetime import timedelta
from ipaddress import ip_network

from axes.models import AccessAttempt
from django.conf import settings
from django.contrib.auth.tokens import default_token_generator
from django.contrib.sessions.models import Session
from django.db import transaction
from django.db.models import F, Q
from django.http import HttpRequest
from django.urls import reverse
from django.utils import timezone
from django.utils.http import urlsafe_base64_encode

from tenants.accounts import portal, record
from tenants.accounts.team import find_user
from tenants.client_addresses import address_of
from tenants.context import all_cities
from tenants.db.batches import delete_in_batches
from tenants.mail import absolute_url, queue_mail
from tenants.models import User

BETWEEN_RESET_MAILS = timedelta(minutes=5)


def username_for(typed: str) -> str:
    """One name per account, so that another spelling of it is no way round the lockout."""
    user = account_for(typed)
    return user.username if user else typed.lower()


def account_for(typed: str) -> User | None:
    with all_cities():
        return User.objects.filter(username=typed, is_external=False).first() or find_user(typed)


def client_address(request: HttpRequest) -> str | None:
    """What a lockout holds for. One IPv6 connection has a whole /64."""
    address = exact_address(request)
    return str(ip_network(f"{address}/64", strict=False).network_address) if ":" in address else address or None


def exact_address(request: HttpRequest) -> str:
    return str(address_of(request.META) or "")


@transaction.atomic
def request_password_reset(email: str) -> None:
    """Tells the caller nothing, and cannot be used to flood a mailbox."""
    now = timezone.now()
    user = find_user(email)
    # Signing in or choosing a password ends the earlier link, and only the account's owner can do either.
    has_no_fresh_link = (
        Q(reset_requested_at=None)
        | Q(reset_requested_at__lte=now - BETWEEN_RESET_MAILS)
        | Q(reset_requested_at__lt=F("last_login"))
    )
    due = User.objects.filter(has_no_fresh_link, is_active=True)
    if user and due.filter(pk=user.pk).update(reset_requested_at=now):
        secret = [urlsafe_base64_encode(str(user.pk).encode()), default_token_generator.make_token(user)]
        context = {
            "url": absolute_url(reverse("account:new_password", args=secret)),
            "hours": settings.PASSWORD_RESET_TIMEOUT // 3600,
        }
        expires_at = now + timedelta(seconds=settings.PASSWORD_RESET_TIMEOUT)
        queue_mail([user.email], "tenants/mail/password_reset.txt", context, expires_at=expires_at)


def forget_expired() -> None:
    now = timezone.now()
    delete_in_batches(Session.objects.filter(expire_date__lt=now))
    delete_in_batches(AccessAttempt.objects.filter(attempt_time__lt=now - settings.AXES_COOLOFF_TIME))
    portal.forget_expired()
    record.forget_old()
