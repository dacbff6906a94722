import pytest

from tests.support.webhooks import pretend_worker_runs


@pytest.fixture
def worker_is_running(db):
    pretend_worker_runs()
