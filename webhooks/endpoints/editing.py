"""Creating, changing and deleting endpoints, and rotating their secrets."""

from collections.abc import Container, Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from datetime import timedelta
from typing import Any

import msgspec
from django.core.exceptions import ValidationError
from django.db import transaction
from django.forms import model_to_dict
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from tenants import audit, changes, jobs, journal
from tenants.audit import Action, Actor
from tenants.errors import Conflict
from webhooks.deliveries import retention
from webhooks.destinations import kinds
from webhooks.destinations.http.custom_headers import check_headers
from webhooks.destinations.http.profiles import new_secret
from webhooks.destinations.kind import Kind
from webhooks.dispatch.wakeups import end_rest, note_new_options
from webhooks.endpoints import consent, credentials, filters, max_scopes, options
from webhooks.endpoints.checking import Checks, check_each
from webhooks.events import catalog
from webhooks.models import Endpoint, EndpointState

CREATED = Action("endpoint.created", _("Endpoint created"))
CHANGED = Action("endpoint.changed", _("Endpoint changed"))
ENABLED = Action("endpoint.enabled", _("Endpoint enabled"))
DISABLED = Action("endpoint.disabled", _("Endpoint disabled"))
DELETED = Action("endpoint.deleted", _("Endpoint deleted"))
SECRET_ROTATED = Action("endpoint.secret_rotated", _("Endpoint secret rotated"))
OVERLAP_ENDED = Action("endpoint.overlap_ended", _("Old endpoint secret withdrawn"))

MAX_ENDPOINTS = 100
MAX_PATTERNS = 200
DEFAULT_OVERLAP = timedelta(days=1)
MAX_OVERLAP = timedelta(days=30)

AUDITED = ["application", "livemode", "origin", "description", "events", "scopes", "profile"]
AUDITED += ["credentials", "filter", "ordered", "max_per_minute", "batch_size", "kind", "language"]
_CONCEALED = ["url", "headers", "secret", "previous_secret", "template", *credentials.COLUMNS]
_EMPTIED = dict.fromkeys(["headers_json", "secret", "previous_secret", "template", *credentials.COLUMNS.values()], "")


def create_endpoint(*, actor: Actor, key_id: str | None = None, **values: Any) -> Endpoint:
    """`values`: `url`, and any of kind, application, livemode, description, events, scopes, and the kind's options.

    `key_id` names the calling key, if a key is calling. If its kind is signed, the result has its `revealed_secret`.
    """
    endpoint = new_endpoint(key_id=key_id, **values)
    with transaction.atomic():
        changes.lock_city()  # so that parallel calls cannot pass the limit together
        siblings = Endpoint.existing().filter(application=endpoint.application_id, livemode=endpoint.livemode)
        check_room_beside(siblings.count())
        changes.create(endpoint, CREATED, actor, AUDITED)
        EndpointState.objects.create(endpoint=endpoint)
        consent.ask_new_address(endpoint, actor=actor)
    endpoint.revealed_secret = endpoint.secret if endpoint.destination_kind.is_signed else None
    return endpoint


def new_endpoint(*, key_id: str | None = None, **values: Any) -> Endpoint:
    """Checked, but not stored."""
    values = {"events": ["*"], **values}
    given = credentials.take_from(values)
    kind = kinds.kind_named(values.get("kind", kinds.WEBHOOK.name))
    _check(values, kind)  # looks the host up, so it precedes the transaction
    endpoint = Endpoint(secret=new_secret())
    _apply(endpoint, values, key_id)
    credentials.apply(endpoint, given)
    kinds.check_options(endpoint)
    options.clean(endpoint)
    if endpoint.application_id and "scopes" not in values:
        endpoint.scopes = max_scopes.from_keys(endpoint)
    endpoint.scopes = max_scopes.decide(endpoint, earlier_events=())
    return endpoint


def check_room_beside(siblings: int) -> None:
    if siblings >= MAX_ENDPOINTS:
        raise ValidationError(_("An application may have at most %(n)d endpoints per mode.") % {"n": MAX_ENDPOINTS})


def update_endpoint(
    endpoint: Endpoint, *, actor: Actor, key_id: str | None = None, enabled: bool | None = None, **values: Any
) -> Endpoint:
    """`values`: any of url, description, events, scopes, and the kind's options."""
    given = credentials.take_from(values)
    changed_values = {name: value for name, value in values.items() if value != getattr(endpoint, name)}
    _check(changed_values, endpoint.destination_kind, held={*endpoint.events, *endpoint.scopes})
    with _changing(endpoint):
        before = copy(endpoint)
        _apply(endpoint, values, key_id)
        options.clean(endpoint, before)
        note_new_options(endpoint, before)
        endpoint.scopes = max_scopes.decide(endpoint, earlier_events=before.events)
        has_moved = endpoint.origin != before.origin
        if has_moved and "headers" not in values:
            endpoint.headers_json = ""  # they hold credentials for the old server
        credentials.apply(endpoint, given, has_moved=has_moved)
        kinds.check_options(endpoint)
        if endpoint.url != before.url:
            end_rest(endpoint)
        if (endpoint.url, endpoint.profile) != (before.url, before.profile):
            endpoint.check_ids = []  # the report was about another receiver
        if _as_logged(endpoint) != _as_logged(before):
            before.present_revision.save()
            endpoint.revision += 1
        endpoint.full_clean()
        endpoint.save()
        if changed := changed_fields(before, endpoint):
            CHANGED.record(actor, endpoint, *(audit.snapshot(row, changed, _CONCEALED) for row in (before, endpoint)))
        if endpoint.url != before.url:
            consent.ask_new_address(endpoint, actor=actor)
        if enabled is not None:
            (enable_endpoint if enabled else disable_endpoint)(endpoint, actor=actor)
    return endpoint


def changed_fields(before: Endpoint, after: Endpoint) -> list[str]:
    def differs(name: str) -> bool:
        old, new = getattr(before, name), getattr(after, name)
        return not filters.are_alike(old, new) if name == "filter" else old != new

    return [name for name in (*AUDITED, *_CONCEALED) if differs(name)]


def disable_endpoint(endpoint: Endpoint, *, actor: Actor, by: str = Endpoint.DisabledBy.REQUEST) -> Endpoint:
    """Its events are held from now on."""
    with _changing(endpoint):
        return changes.update(endpoint, {"disabled_by": endpoint.disabled_by or by}, DISABLED, actor)


def enable_endpoint(endpoint: Endpoint, *, actor: Actor) -> Endpoint:
    """New events flow again. Held ones wait for `recover`."""
    with _changing(endpoint):
        if endpoint.disabled_by:
            EndpointState.objects.filter(pk=endpoint.pk).update(failing_since=None, gave_up=False, warned_at=None)
        return changes.update(endpoint, {"disabled_by": ""}, ENABLED, actor)


def delete_endpoint(endpoint: Endpoint, *, actor: Actor) -> None:
    """Without its state nothing more is sent. The deliveries go in the background."""
    with _changing(endpoint):
        journal.note(DELETED, [endpoint])
        consent.waiting_request(endpoint).delete()
        DELETED.record(actor, endpoint, before=audit.snapshot(endpoint, AUDITED))
        Endpoint.objects.filter(pk=endpoint.pk).update(deleted_at=timezone.now(), url=endpoint.origin, **_EMPTIED)
        EndpointState.objects.filter(pk=endpoint.pk).delete()
        endpoint.revisions.all().delete()
        jobs.run_soon(retention.remove_deleted_endpoints)


def rotate_secret(
    endpoint: Endpoint, *, actor: Actor, overlap: timedelta = DEFAULT_OVERLAP, key_id: str | None = None
) -> Endpoint:
    """The result has its `revealed_secret`. During an overlap, only the new secret is replaced."""
    kinds.require_signed(endpoint)
    with _changing(endpoint):
        values: dict[str, Any] = {"secret": new_secret(), "previous_secret": "", "previous_secret_expires_at": None}
        if overlap:
            values["previous_secret"] = endpoint.previous_secret if endpoint.overlap_ends_at else endpoint.secret
            values["previous_secret_expires_at"] = endpoint.overlap_ends_at or timezone.now() + overlap
        changes.update(endpoint, values | _with_key(endpoint, key_id), SECRET_ROTATED, actor, _CONCEALED)
    endpoint.revealed_secret = endpoint.secret
    return endpoint


def expire_previous_secret(endpoint: Endpoint, *, actor: Actor) -> Endpoint:
    with _changing(endpoint):
        values = {"previous_secret": "", "previous_secret_expires_at": None}
        return changes.update(endpoint, values, OVERLAP_ENDED, actor, _CONCEALED)


@contextmanager
def _changing(endpoint: Endpoint) -> Iterator[None]:
    with transaction.atomic():
        if changes.lock(endpoint).deleted_at:
            raise Conflict(_("This endpoint has been deleted."))
        yield


def _check(values: Mapping[str, Any], kind: Kind, held: Container[str] = ()) -> None:
    """A type or scope that is `held` may stay while its product is switched off."""
    checks: Checks = {
        "url": kind.check_address,
        "events": lambda patterns: _check_patterns(patterns, held),
        "scopes": lambda names: max_scopes.check(name for name in names if name not in held),
        "headers": check_headers,
    }
    check_each(values, checks)


def _check_patterns(patterns: list[str], held: Container[str]) -> None:
    if not 0 < len(patterns) <= MAX_PATTERNS:
        raise ValidationError(_("Choose from 1 to %(n)d event types.") % {"n": MAX_PATTERNS})
    for pattern in patterns:
        if pattern not in held:
            catalog.check_pattern(pattern)


def _apply(endpoint: Endpoint, values: Mapping[str, Any], key_id: str | None) -> None:
    for name, value in {**values, **_with_key(endpoint, key_id)}.items():
        if name == "headers":
            endpoint.headers_json = msgspec.json.encode(value).decode() if value else ""
        else:
            setattr(endpoint, name, value)
    endpoint.events = list(dict.fromkeys(endpoint.events))


def _as_logged(endpoint: Endpoint) -> dict[str, Any]:
    """What the delivery log rebuilds a request from, so that a change to it starts a new `Revision`."""
    return model_to_dict(endpoint.present_revision, exclude=["replaced_at"])


def _with_key(endpoint: Endpoint, key_id: str | None) -> dict[str, Any]:
    """Notes the calling key, so that its endpoints can be found if it turns out to be stolen."""
    return {"key_ids": sorted({*endpoint.key_ids, key_id})} if key_id else {}
