"""What signing in with a password needs besides Django and django-axes."""

from contextlib import suppress
from datetime import timedelta
from ipaddress import IPv6Address, ip_address, ip_network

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

from tenants.accounts.team import find_user
from tenants.db.batches import delete_in_batches
from tenants.mail import absolute_url, queue_mail
from tenants.models import User

BETWEEN_RESET_MAILS = timedelta(minutes=5)


def username_for(typed: str) -> str:
    """One name per account, so that another spelling of it is no way round the lockout."""
    user = User.objects.filter(username=typed).first() or find_user(typed)
    return user.username if user else typed.lower()


def client_address(request: HttpRequest) -> str | None:
    """An https base URL means a proxy in front. Only the last forwarded address is the proxy's own word."""
    try:
        address = ip_address(request.META.get("REMOTE_ADDR", ""))
    except ValueError:
        return None
    if settings.SECURE_PROXY_SSL_HEADER and not address.is_global:
        with suppress(ValueError):
            address = ip_address(request.headers.get("X-Forwarded-For", "").rpartition(",")[2].strip())
    if isinstance(address, IPv6Address):  # one connection has a whole /64
        return str(address.ipv4_mapped or ip_network((int(address), 64), strict=False).network_address)
    return str(address)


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
