"""A key rotates a key, over the API. A thief could do so too, so each such key can be traced."""

from collections import defaultdict
from datetime import datetime, timedelta

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from apikeys.auth import networks
from apikeys.keys import IssuedKey, rotate_key
from apikeys.mail import mail_about
from apikeys.models import ApiKey
from tenants import changes
from tenants.audit import Actor
from tenants.errors import Conflict

ROTATIONS_PER_DAY = 100
"""Per application and mode. Each makes a key that is never deleted, and a mail."""


class BeyondCaller(Exception):
    """The successor could do something that the calling key cannot."""


@transaction.atomic
def rotate_with(calling: ApiKey, key: ApiKey, *, actor: Actor, expires_at: datetime | None = None) -> IssuedKey:
    """Both keys are of one application and mode. The successor ends with `key`, or at an earlier `expires_at`."""
    changes.lock_city()  # for the count, and so that two keys which rotate each other cannot deadlock
    if changes.lock(calling).status != ApiKey.Status.ACTIVE:
        raise Conflict("The calling key was revoked or expired during this request.")
    _check_covered(calling, changes.lock(key))
    if key.status == ApiKey.Status.EXPIRED:
        raise Conflict("This key has expired, and its successor may not last longer. Ask the city for a new one.")
    if key.expires_at and expires_at and expires_at > key.expires_at:
        raise ValidationError({"expires_at": "The successor may not last longer than the key that it replaces."})
    recent = _beside(key).exclude(rotated_with=None).filter(created_at__gt=timezone.now() - timedelta(days=1))
    if recent.count() >= ROTATIONS_PER_DAY:
        raise Conflict(f"An application may rotate {ROTATIONS_PER_DAY} keys of one mode in 24 hours.")
    issued = rotate_key(key, actor=actor, expires_at=expires_at or key.expires_at, rotated_with=calling)
    mail_about(key.application, "apikeys/mail/key_rotated.txt", {"old": key, "new": issued.key, "calling": calling})
    return issued


def rotated_from(key: ApiKey) -> list[ApiKey]:
    """The valid ones among its `descendants`."""
    return [one for one in descendants(key) if one.status == ApiKey.Status.ACTIVE]


def descendants(key: ApiKey) -> list[ApiKey]:
    """The keys that replace this one or were asked for with it, over any number of steps. Oldest first."""
    rotated = list(_beside(key).exclude(predecessor=None).order_by("created_at", "id"))
    children = defaultdict(list)
    for one in rotated:
        children[one.predecessor_id].append(one.id)
        children[one.rotated_with_id].append(one.id)
    found, unvisited = set(), [key.id]
    while unvisited:
        next_step = children.pop(unvisited.pop(), [])
        found.update(next_step)
        unvisited += next_step
    return [one for one in rotated if one.id in found]


def _beside(key: ApiKey) -> QuerySet[ApiKey]:
    return ApiKey.objects.filter(application=key.application_id, livemode=key.livemode)


def _check_covered(calling: ApiKey, key: ApiKey) -> None:
    if missing := sorted(set(key.scopes).difference(calling.scopes)):
        raise BeyondCaller(f"That key has scopes that the calling key lacks: {', '.join(missing)}.")
    if not networks.cover(calling.allowed_networks, key.allowed_networks):
        raise BeyondCaller("That key may be used from networks that the calling key may not.")
    if calling.expires_at and (key.expires_at is None or key.expires_at > calling.expires_at):
        raise BeyondCaller("That key is valid for longer than the calling key.")
    if key.publishing_scopes:
        raise BeyondCaller("That key publishes live events, so only the operator can rotate it.")
