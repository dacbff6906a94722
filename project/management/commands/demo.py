import io
import json
import shlex
import sys
from typing import Any

from django.conf import settings
from django.core.management import CommandParser

from project.demo import samples
from project.demo.receiver import Receiver
from project.serving.address import add_bind_argument, claim
from project.serving.supervisor import serve
from tenants.management.base import StadttorCommand
from webhooks.events import catalog

_WELCOME = """
{brand} demo. Its data is in {folder}. Stop it with Ctrl+C.

City admin: {url}/admin/
{logins}
Operator admin: {url}/operator/
  login: {operator.name}  password: {operator.password}

API reference: {url}/api/docs
API key of {city.name}: {city.key}

Call the API, then see "last used" in the admin's list of keys:

  curl -H "Authorization: Bearer {city.key}" {url}/api/v1/me
"""
_PUBLISHING = """
Publish an event, and watch its webhook arrive here:

  curl -H "Authorization: Bearer {city.key}" -H "Content-Type: application/json" {url}/api/v1/events \
-d {event}
"""


class Command(StadttorCommand):
    help = "Try everything: `serve` on a data folder of its own, with two sample cities and a local receiver."
    upgrades_database = True

    def add_arguments(self, parser: CommandParser) -> None:
        add_bind_argument(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        claim(options["bind"])
        if isinstance(sys.stdout, io.TextIOWrapper):  # so that webhooks show as they arrive, in a pipe too
            sys.stdout.reconfigure(line_buffering=True)
        with Receiver() as receiver:
            cities = [samples.prepare_city(slug, receiver) for slug in samples.CITIES]
            logins = (f"  {city.name}  login: {city.login.name}  password: {city.login.password}" for city in cities)
            welcome = _WELCOME.format(
                brand=settings.STADTTOR_TITLE,
                folder=settings.STADTTOR_DATA_DIR,
                url=options["bind"].url,
                logins="\n".join(logins),
                operator=samples.prepare_operator(),
                city=cities[0],
            )
            if (sample := catalog.sample_type()) and sample.catalog.write_scope:
                event = shlex.quote(json.dumps({"type": sample.name, "data": sample.example}))
                welcome += _PUBLISHING.format(url=options["bind"].url, city=cities[0], event=event)
            serve(
                options["bind"], {"receiver": receiver.serve_forever}, ready=lambda: self.stdout.write(welcome + "\n")
            )
