"""Making a withdrawal of access hold by the time that its call returns.

A send loop goes on starting the deliveries that it has loaded for `FRESH_SECONDS`. So whoever changes a row that
access depends on waits that long after the commit, if a loop holds one of the endpoints concerned. A loop that leases
an endpoint later reads the change.
"""

import threading
import time
from functools import partial
from typing import Any

from django.db import models, transaction
from django.db.models.signals import post_save, pre_delete

from apikeys.models import ApiKey, Application
from tenants.context import all_cities, current_city_id
from tenants.db import clock
from tenants.models import Municipality, Plan
from webhooks.dispatch.queues import FRESH_SECONDS
from webhooks.models import Endpoint, EndpointState

# For each model that access depends on, the way from an endpoint's state to its row.
_PATHS: dict[type[models.Model], str] = {
    Plan: "municipality__plan",
    Municipality: "municipality",
    Application: "endpoint__application",
    ApiKey: "endpoint__application__keys",
    Endpoint: "endpoint",
}

_this_thread = threading.local()


def connect() -> None:
    for model in _PATHS:
        post_save.connect(_after_change, model)
    pre_delete.connect(_before_deletion, EndpointState)


def outlast_loaded_deliveries() -> None:
    """For a change to the present city's events: afterwards, no request starts with what was loaded before it."""
    concerned = {_PATHS[Municipality]: current_city_id()}
    changed_at = time.monotonic()
    transaction.on_commit(lambda: _wait_if_leased(concerned, changed_at), robust=True)


def _after_change(sender: type[models.Model], instance: models.Model, created: bool, **_details: Any) -> None:
    if not created:
        concerned = {_PATHS[sender]: instance.pk}
        changed_at = time.monotonic()
        transaction.on_commit(lambda: _wait_if_leased(concerned, changed_at), robust=True)


def _before_deletion(**_details: Any) -> None:
    """The lease goes with the row, so afterwards nobody can tell whether there was one."""
    transaction.on_commit(partial(_wait, time.monotonic()))


def _wait_if_leased(concerned: dict[str, Any], changed_at: float) -> None:
    with all_cities():
        is_leased = EndpointState.objects.filter(leased_until__gt=clock.now(), **concerned).exists()
    if is_leased:
        _wait(changed_at)


def _wait(changed_at: float) -> None:
    """One wait serves all the changes of a transaction."""
    if changed_at > getattr(_this_thread, "waited_at", 0):
        _this_thread.waited_at = time.monotonic()
        time.sleep(FRESH_SECONDS)
