import pytest

from tests.support.webhooks import log_of, publish_in, send_due


@pytest.fixture
def deliver(city, vendor):
    """Publishes an event, and gives the status or else the error of its attempt at that endpoint."""

    def deliver(endpoint):
        publish_in(city)
        send_due()
        deliver.attempt = log_of(vendor, endpoint)[0]["attempts"][-1]
        return deliver.attempt["response_status"] or deliver.attempt["error"]

    return deliver
