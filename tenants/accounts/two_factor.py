"""The second step of signing in: a code from an authenticator app (TOTP), or a recovery code."""

import base64
import math
import re
import secrets
from datetime import datetime
from urllib.parse import quote, urlencode

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone
from django.utils.crypto import get_random_string
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext
from django_otp.oath import TOTP

from tenants.accounts import record
from tenants.accounts.record import Event, Method
from tenants.accounts.sessions import end_sessions
from tenants.audit import Action, Actor
from tenants.context import all_cities, city_context
from tenants.encryption.digests import plain_digest
from tenants.errors import Conflict
from tenants.models import Authenticator, Membership, User

ENABLED = Action("two_factor.enabled", _("Two-step sign-in set up"))
DISABLED = Action("two_factor.disabled", _("Two-step sign-in removed"))

RECOVERY_CODES = 10

ALREADY_SET_UP = _(
    "Two-step sign-in was set up elsewhere in the meantime. The key from this page was not saved, "
    "so delete its entry from your app."
)
ALREADY_REMOVED = _("Two-step sign-in was removed in the meantime, so nothing was changed.")
_WRONG = _("This code is wrong or was already used. Enter the one that the app shows now.")


def new_secret() -> str:
    return base64.b32encode(secrets.token_bytes(20)).decode()


def provisioning_uri(user: User, secret: str) -> str:
    brand = settings.STADTTOR_BRAND
    return f"otpauth://totp/{brand}:{quote(str(user), safe='')}?{urlencode({'secret': secret, 'issuer': brand})}"


@transaction.atomic
def enable(user: User, secret: str, code: str, *, actor: Actor, address: str = "") -> tuple[Authenticator, list[str]]:
    """The code proves that the app has the secret. Also returns the recovery codes, which are stored as hashes."""
    User.objects.select_for_update(no_key=True).get(pk=user.pk)
    if Authenticator.objects.filter(user=user).exists():
        raise Conflict(ALREADY_SET_UP)
    authenticator = Authenticator(user_id=user.pk, secret=secret)
    if not _use_app_code(authenticator, _plain(code)):
        raise ValidationError({"code": _WRONG})
    authenticator.save()
    _record(ENABLED, user, actor)
    record.of_account(user, Event.TWO_FACTOR_ENABLED, Method.APP_CODE, address)
    return authenticator, _new_recovery_codes(authenticator)


@transaction.atomic
def disable(user: User, *, actor: Actor, method: str = Method.OPERATOR, address: str = "") -> None:
    """Ends the person's sessions: one may be on the lost phone, or still be waiting for its code."""
    if Authenticator.objects.filter(user=user).delete()[0]:
        end_sessions(user)
        _record(DISABLED, user, actor)
        event = Event.TWO_FACTOR_RESET if method == Method.OPERATOR else Event.TWO_FACTOR_DISABLED
        record.of_account(user, event, method, address)


def method_of(code: str) -> str:
    return Method.APP_CODE if _plain(code).isdigit() else Method.RECOVERY_CODE


def verify(user: User, code: str, address: str = "") -> Authenticator:
    """Use up a code. Each wrong one doubles the wait, so call this outside a transaction that would undo it."""
    with transaction.atomic():
        authenticator: Authenticator | None = Authenticator.objects.select_for_update().filter(user=user).first()
        if not authenticator:
            raise Conflict(ALREADY_REMOVED)
        is_allowed, reason = authenticator.verify_is_allowed()
        if not is_allowed:
            raise ValidationError({"code": _wait_until(reason["locked_until"])})
        if _use_app_code(authenticator, _plain(code)) or _use_recovery_code(authenticator, _plain(code)):
            authenticator.throttle_reset()
            return authenticator
        authenticator.throttle_increment()
        record.of_account(user, Event.FAILED, method_of(code), address)
    raise ValidationError({"code": _WRONG})


@transaction.atomic
def renew_recovery_codes(authenticator: Authenticator, method: str, address: str) -> list[str]:
    record.of_account(authenticator.user, Event.RECOVERY_CODES_RENEWED, method, address)
    return _new_recovery_codes(authenticator)


def _new_recovery_codes(authenticator: Authenticator) -> list[str]:
    letters = "abcdefghjkmnpqrstuvwxyz23456789"  # none that is mistaken for another on paper
    codes = ["-".join(get_random_string(4, letters) for _group in range(4)) for _code in range(RECOVERY_CODES)]
    authenticator.recovery_digests = [plain_digest(_plain(code)) for code in codes]
    authenticator.save(update_fields=["recovery_digests"])
    return codes


def _wait_until(moment: datetime) -> str:
    seconds = max(1, math.ceil((moment - timezone.now()).total_seconds()))
    if seconds < 120:
        count, text = seconds, ngettext("Try again in %(count)d second.", "Try again in %(count)d seconds.", seconds)
    else:
        count = math.ceil(seconds / 60)
        text = ngettext("Try again in %(count)d minute.", "Try again in %(count)d minutes.", count)
    cause = _("After a wrong code there is a pause, so this one was not checked.")
    return f"{cause} {text % {'count': count}}"


def _use_app_code(authenticator: Authenticator, code: str) -> bool:
    totp = TOTP(base64.b32decode(authenticator.secret))
    if re.fullmatch("[0-9]{6}", code) and totp.verify(int(code), tolerance=1, min_t=authenticator.next_step):
        authenticator.next_step = totp.t() + 1
        return True
    return False


def _use_recovery_code(authenticator: Authenticator, code: str) -> bool:
    if (digest := plain_digest(code)) in authenticator.recovery_digests:
        authenticator.recovery_digests.remove(digest)
        return True
    return False


def _plain(code: str) -> str:
    return re.sub(r"[\s-]", "", code).lower()


def _record(action: Action, user: User, actor: Actor) -> None:
    """The account guards each of the person's cities, so each is told."""
    with all_cities():
        memberships = list(Membership.objects.filter(user=user).select_related("user"))
    for membership in memberships:
        with city_context(membership.municipality_id):
            action.record(actor, membership)
