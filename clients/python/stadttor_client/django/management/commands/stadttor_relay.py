import logging
import time
from argparse import ArgumentParser
from contextlib import suppress
from typing import Any

from django import db
from django.core.exceptions import ImproperlyConfigured
from django.core.management.base import BaseCommand, CommandError

from stadttor_client import StadttorError
from stadttor_client.django import conf
from stadttor_client.django.relay import Relay

logger = logging.getLogger("stadttor_client")

_IDLE_SECONDS = 0.25
_LONGEST_WAIT = 10


class Command(BaseCommand):
    help = "Sends the outbox's events to Stadttor, in order. Several may run at once, and any may be killed."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--once",
            action="store_true",
            help="End when nothing waits. Fails if Stadttor cannot be reached or an event was set aside.",
        )
        parser.add_argument("--database", default=db.DEFAULT_DB_ALIAS, choices=tuple(db.connections))

    def handle(self, *_arguments: Any, once: bool, database: str, **_options: Any) -> None:
        try:
            relay = Relay(conf.operator() if once else conf.operator(retries=0), database)
        except ImproperlyConfigured as error:
            raise CommandError(error) from None
        if once:
            self._until_empty(relay)
        else:
            with suppress(KeyboardInterrupt):
                self._for_ever(relay, database)

    def _until_empty(self, relay: Relay) -> None:
        try:
            while relay.step():
                pass
        except (StadttorError, db.Error) as error:
            raise CommandError(f"Sent {relay.sent}, and the rest waits. {error}") from None
        self.stdout.write(f"Sent {relay.sent}.")
        if relay.set_aside:
            raise CommandError(f"Set aside {relay.set_aside}. `stadttor_outbox` lists them.")

    def _for_ever(self, relay: Relay, database: str) -> None:
        wait = 0.0
        while True:
            db.reset_queries()  # with DEBUG, Django keeps them
            try:
                if not relay.step():
                    time.sleep(_IDLE_SECONDS)
            except (StadttorError, db.Error) as error:
                wait = min(2 * wait or 0.5, _LONGEST_WAIT)
                logger.error("Events wait in the outbox. Next try in %g s. %s", wait, error)
                db.connections[database].close()  # it may be broken
                time.sleep(wait)
            else:
                wait = 0
