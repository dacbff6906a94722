import pytest
from msgspec.structs import replace

from apikeys.auth.authorization import Needs, NotEntitled, RateLimited, authorize
from apikeys.auth.callers import identify
from apikeys.auth.usage import Quota
from apikeys.scopes import MissingScope
from tests.support.factories import make_key

WITHIN, BEYOND = Quota(True, 10, 9, 60), Quota(False, 10, 0, 60)


@pytest.fixture
def caller(city):
    return identify(make_key(city, "read:charging", "read:vehicles").token)


def test_one_of_the_alternatives_will_do_but_every_required_scope_must_be_there(caller):
    authorize(caller, Needs(any_of=["read:bookings", "read:charging"]), WITHIN)
    authorize(caller, Needs(all_of=["read:vehicles", "read:charging"]), WITHIN)

    with pytest.raises(MissingScope, match=r"^read:bookings$"):
        authorize(caller, Needs(all_of=["read:bookings", "read:charging"]), WITHIN)


@pytest.mark.parametrize(
    ("needs", "refusal"),
    [(Needs(["read:bookings"]), MissingScope), (Needs(), NotEntitled), (Needs(plan=False), RateLimited)],
)
def test_scope_comes_before_plan_and_plan_before_rate_limit(caller, needs, refusal):
    with pytest.raises(refusal):
        authorize(replace(caller, entitled=False), needs, BEYOND)


def test_the_body_of_a_key_over_its_limit_is_not_looked_at(caller):
    with pytest.raises(RateLimited):
        authorize(caller, Needs(check_content=lambda: pytest.fail("The body was read")), BEYOND)
