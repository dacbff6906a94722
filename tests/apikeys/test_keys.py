from contextlib import suppress
from copy import copy
from datetime import timedelta

import pytest
import time_machine
from django.core.exceptions import ValidationError
from django.db import IntegrityError, connection, transaction
from django.db.models import ProtectedError
from django.utils import timezone

from apikeys.auth.callers import identify
from apikeys.auth.usage import count_use
from apikeys.keys import revoke_key, rotate_key, update_key
from apikeys.models import ApiKey, KeyUsage
from tenants.audit import Actor, Channel
from tenants.context import city_context
from tenants.errors import Conflict
from tenants.models import AuditEntry
from tests.support.factories import ACTOR, make_api, make_key
from tests.support.threads import in_parallel


def test_a_revoked_key_stays_revoked_and_its_row_stays(in_city):
    key, token = make_key(in_city)
    stale, caller = copy(key), identify(token)

    revoke_key(key, actor=ACTOR)

    count_use(caller)
    with pytest.raises(Conflict):
        update_key(copy(stale), [], expires_at=None, actor=ACTOR)
    with pytest.raises(ProtectedError):
        key.delete()
    KeyUsage.objects.all().delete()  # so that only the database's own guard is left
    for change in (
        stale.save,
        ApiKey.objects.all().delete,
        lambda: connection.cursor().execute("DELETE FROM apikeys_apikey"),
        lambda: connection.cursor().execute("UPDATE apikeys_apikey SET revoked_at = NULL"),
    ):
        with pytest.raises(IntegrityError), transaction.atomic():
            change()
    assert ApiKey.objects.get().revoked_at == key.revoked_at
    assert identify(token) is None


def test_parallel_rotations_give_one_successor(transactional_db, city):
    old = make_key(city, "read:charging", livemode=False)

    def rotate(_number):
        with city_context(city), suppress(Conflict):
            return rotate_key(copy(old.key), actor=ACTOR)

    [new] = filter(None, in_parallel(rotate, 4))

    assert (new.key.predecessor_id, new.key.scopes, new.key.livemode) == (old.key.id, ["read:charging"], False)
    assert identify(old.token).application_id == identify(new.token).application_id


def test_parallel_revocations_keep_the_first_time_and_actor(transactional_db, city):
    key = make_key(city).key

    def revoke(number):
        with city_context(city):
            revoked = revoke_key(copy(key), actor=Actor(Channel.COMMAND, f"person {number}"))
            return revoked.revoked_at, revoked.revoked_by

    [(_time, actor)] = set(in_parallel(revoke, 4))

    with city_context(city):
        assert AuditEntry.objects.get(action="key.revoked").actor == actor


@pytest.mark.parametrize(
    ("scopes", "days", "cause"), [(["read:everything"], 1, "Unknown scope read:everything"), ([], -1, "future")]
)
def test_a_key_that_could_not_work_is_not_issued(city, scopes, days, cause):
    with pytest.raises(ValidationError, match=cause):
        make_key(city, *scopes, expires_at=timezone.now() + timedelta(days=days))


def test_a_vendor_follows_its_own_keys_and_sees_no_others(in_city, other_city):
    api, revoked = make_api(in_city), revoke_key(make_key(in_city).key, actor=ACTOR)
    expiring = make_key(in_city, expires_at=timezone.now() + timedelta(days=1)).key
    others = [make_key(in_city, application="Other"), make_key(in_city, livemode=False), make_key(other_city)]

    with time_machine.travel(timezone.now() + timedelta(days=2)):
        listed = {key["id"]: key["status"] for key in api.get("api_keys").json()["data"]}

    assert listed == {api.key.id: "active", revoked.id: "revoked", expiring.id: "expired"}
    assert api.get(f"api_keys/{revoked.id}").json()["revoked_at"]
    assert [api.get(f"api_keys/{other.key.id}").status_code for other in others] == [404] * 3
