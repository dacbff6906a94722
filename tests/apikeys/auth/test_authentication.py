import logging
from datetime import timedelta

import pytest
import time_machine
from django.test import Client
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from apikeys.auth.callers import identify
from apikeys.auth.tokens import key_id_in, new_token
from apikeys.keys import revoke_key
from apikeys.models import ApiKey
from tenants.cities import update_city
from tenants.models import AuditEntry
from tests.support.factories import ACTOR, make_api, make_key


def me(authorization=None, **query):
    return Client().get("/api/v1/me", query, headers={} if authorization is None else {"Authorization": authorization})


def test_every_bad_key_gets_the_same_401_and_is_in_no_log(in_city, other_city, caplog):
    caplog.set_level(logging.DEBUG)
    good, revoked, deactivated = make_key(in_city), make_key(in_city), make_key(other_city)
    with time_machine.travel(timezone.now() - timedelta(days=2)):
        expired = make_key(in_city, expires_at=timezone.now() + timedelta(days=1))
    assert me(f"Bearer {revoked.token}").status_code == me(f"Bearer {deactivated.token}").status_code == 200
    revoke_key(revoked.key, actor=ACTOR)
    update_city(other_city, is_active=False, actor=ACTOR)
    bad = ["", "x" * 8192, good.token[:-1] + "\xe4", good.key.id, str(good.key), new_token(str(good.key))]
    bad += [good.token.replace("_live_", "_test_"), revoked.token, expired.token, deactivated.token]

    responses = [me(f"Bearer {token}") for token in bad]
    responses += [me(), me(""), me(good.token), me(f"Basic {good.token}"), me(api_key=good.token)]

    assert {(r.status_code, r["WWW-Authenticate"], r.content) for r in responses} == {(401, "Bearer", me().content)}
    assert me().json()["error"]["code"] == "UNAUTHENTICATED"
    assert not [issued for issued in (good, revoked, expired, deactivated) if issued.token[-43:-1] in caplog.text]


@pytest.mark.parametrize("scheme", ["bearer ", "BEARER ", "Bearer   "])
def test_the_scheme_is_read_in_any_case(city, scheme):
    assert me(scheme + make_key(city).token).status_code == 200


def test_a_key_of_an_earlier_prefix_keeps_working(city, settings):
    earlier = make_api(city)
    settings.STADTTOR_KEY_PREFIX = "rb"
    later = make_api(city, livemode=False)

    assert (earlier.token[:8], later.token[:8]) == ("st_live_", "rb_test_")
    assert [api.get("me").json()["livemode"] for api in (earlier, later)] == [True, False]


def test_the_secret_is_not_stored(in_city):
    secret = make_key(in_city).token[-43:]

    assert secret not in str([*ApiKey.objects.values(), *AuditEntry.objects.values()])


@given(
    prefix=st.from_regex(r"[A-Za-z0-9]{1,16}", fullmatch=True),
    mode=st.sampled_from(["live", "test"]),
    key_id=st.binary(min_size=8, max_size=8).map(bytes.hex),
)
def test_every_issued_key_parses(prefix, mode, key_id):
    assert key_id_in(new_token(f"{prefix}_{mode}_{key_id}")) == key_id


def test_no_edit_of_a_key_is_accepted(city):
    token = make_key(city).token

    @given(start=st.integers(0, len(token)), removed=st.integers(0, 3), inserted=st.text(max_size=3))
    def check(start, removed, inserted):
        edited = token[:start] + inserted + token[start + removed :]
        assert (identify(edited) is not None) == (edited == token)

    check()
