import signal
from contextlib import ExitStack
from datetime import timedelta
from importlib import import_module

import pytest
from django.core.management.commands import flush
from django.core.signals import setting_changed
from django.db import connection
from django.dispatch import receiver as on_signal
from django.utils import timezone
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

from project.reference.document import openapi_json
from project.reference.operator_document import operator_openapi_json
from tenants.context import city_context
from tenants.db import clock as database_clock
from tenants.isolation import policies
from tests.support.factories import make_api, make_city
from tests.support.installations import new_installation
from tests.support.people import make_member, make_operator, signed_in
from tests.support.processes import Processes
from tests.support.receiver import Receiver
from tests.support.webhooks import VENDOR_SCOPES

hypothesis_settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
hypothesis_settings.load_profile("seeded")


def pytest_sessionstart():
    # A shell's background job ignores Ctrl-C, and so would the processes that tests stop with it.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    import_module("project.urls")  # registers the admin's pages, which some tests list as they are collected


@on_signal(setting_changed)
def _describe_the_apis_anew(setting, **_signal):
    """A process builds each document once, and both show these settings."""
    if setting in ("STADTTOR_BRAND", "STADTTOR_TITLE", "STADTTOR_DEFAULT_PROFILE", "STADTTOR_SENDER_ADDRESSES"):
        openapi_json.cache_clear()
        operator_openapi_json.cache_clear()


def pytest_runtest_setup(item):
    if item.get_closest_marker("postgresql") and connection.vendor != "postgresql":
        pytest.skip("needs PostgreSQL: set DATABASE_URL")


@pytest.fixture(scope="session", autouse=True)
def _flush_past_the_guards():
    """The guards refuse to delete keys and audit entries, also between tests."""
    handle = flush.Command.handle

    def handle_unguarded(self, **options):
        policies.remove_triggers()
        handle(self, **options)
        policies.install()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(flush.Command, "handle", handle_unguarded)
        yield


@pytest.fixture(autouse=True)
def _database_clock_travels_with_the_test(request):
    """time-machine cannot move PostgreSQL's clock."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(database_clock, "_difference", timedelta())
        patch.setattr(database_clock, "_measure_again_at", 0)
        if "separate_database_clock" not in request.fixturenames:
            patch.setattr(database_clock, "ask_database", timezone.now)
        yield


@pytest.fixture
def separate_database_clock():
    """With this, time-machine moves only this machine's clock."""


@pytest.fixture
def city(db):
    """City A. The test runs outside any city's context."""
    return make_city("astadt")


@pytest.fixture
def other_city(db):
    """City B."""
    return make_city("bedorf")


@pytest.fixture
def in_city(city):
    """City A, with the test inside its context."""
    with city_context(city):
        yield city


@pytest.fixture
def administrator(city):
    """A client signed in as an administrator of city A."""
    return signed_in(make_member(city))


@pytest.fixture
def viewer(city):
    return signed_in(make_member(city, "viewer"))


@pytest.fixture
def operator(db):
    return signed_in(make_operator())


@pytest.fixture
def processes(transactional_db, tmp_path):
    """Starts real `stadttor` processes on the test database, and ends them afterwards."""
    with Processes.on_test_database(tmp_path) as started:
        yield started


@pytest.fixture
def installation(tmp_path):
    """Like `processes`, but on a new and empty data folder and database."""
    with new_installation(tmp_path) as started:
        yield started


@pytest.fixture
def receivers():
    """Starts receivers on loopback: `receivers(answer(500))`."""
    with ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(Receiver(*arguments, **options))


@pytest.fixture
def receiver(receivers):
    return receivers()


@pytest.fixture
def vendor(city):
    """An API client in city A that manages webhooks, and reads and publishes charging events."""
    return make_api(city, *VENDOR_SCOPES)
