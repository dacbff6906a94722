from typing import Any

from django.contrib.auth.management.commands import createsuperuser
from django.core.management import CommandError
from django.db import IntegrityError

from tenants.management.base import StadttorCommand


class Command(StadttorCommand, createsuperuser.Command):
    help = "Create an operator, who signs in at /operator/."

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            super().handle(*args, **options)
        except IntegrityError as error:
            raise CommandError("Someone already signs in with that e-mail address.") from error
