"""Each rule gives the same answer in Python, through the ORM and in the key check's SQL."""

from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from apikeys.auth.callers import identify
from apikeys.auth.rules import is_entitled
from apikeys.keys import revoke_key
from apikeys.models import ApiKey
from tenants.cities import update_city
from tenants.models import Plan
from tests.support.factories import ACTOR, make_application, make_key


@pytest.mark.parametrize("is_revoked", [False, True])
@pytest.mark.parametrize("microseconds_left", [None, 1, 0, -1])
def test_a_key_is_valid_until_it_is_revoked_or_its_end_has_come(in_city, is_revoked, microseconds_left):
    moment = (timezone.now() + timedelta(days=1)).replace(microsecond=0)
    end = None if microseconds_left is None else moment + timedelta(microseconds=microseconds_left)
    key, token = make_key(in_city, expires_at=end)
    if is_revoked:
        revoke_key(key, actor=ACTOR)

    with time_machine.travel(moment, tick=False):
        answers = [key.status == "active", ApiKey.objects.filter(ApiKey.valid()).exists(), bool(identify(token))]

    assert answers == [not is_revoked and microseconds_left in (None, 1)] * 3


@pytest.mark.parametrize("is_operator", [False, True])
@pytest.mark.parametrize("includes_api", [False, True])
@pytest.mark.parametrize(("api_override", "rate_override"), [(None, None), (False, 7), (True, None)])
def test_the_city_overrides_its_plan_and_the_operator_is_exempt(
    city, is_operator, includes_api, api_override, rate_override
):
    plan = Plan.objects.create(name="Other", includes_api=includes_api, rate_limit=50)
    city = update_city(city, plan=plan, api_override=api_override, rate_limit_override=rate_override, actor=ACTOR)

    caller = identify(make_key(city, application=make_application(city, is_operator=is_operator)).token)

    assert caller.entitled == is_entitled(city, is_operator=is_operator)
    assert caller.entitled == (is_operator or (includes_api if api_override is None else api_override))
    assert caller.rate_limit == (None if is_operator else city.rate_limit)
