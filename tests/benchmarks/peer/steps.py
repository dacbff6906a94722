"""Steps that run in the peers' virtual environment."""

import time

from django.core.management import call_command

from tests.benchmarks.payloads import session


def add_keys(count):
    from rest_framework_api_key.models import APIKey

    call_command("migrate", run_syncdb=True, verbosity=0)
    return [APIKey.objects.create_key(name="vendor")[1] for _ in range(count)]


def add_endpoints(urls):
    from django_webhook.models import Webhook, WebhookTopic

    call_command("migrate", run_syncdb=True, verbosity=0)
    for url in urls:
        webhook = Webhook.objects.create(url=url)
        webhook.topics.add(WebhookTopic.objects.get(name="peer.Session/create"))
        webhook.secrets.create(token="a" * 50)


def time_publish(count, size):
    """Calls a second. Only the emitting counts: no row of its own is saved."""
    from django_webhook.dispatch import emit_event

    from tests.benchmarks.peer.models import Session

    sessions = [Session(id=n, data=session(size)) for n in range(count)]
    start = time.perf_counter()
    for instance in sessions:
        emit_event(instance, "create")
    return count / (time.perf_counter() - start)
