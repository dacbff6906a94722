import secrets
from typing import Any

from django.conf import settings
from django.core.management import CommandError

from tenants import unknown_tables
from tenants.context import all_cities
from tenants.encryption import digests
from tenants.encryption.rotation import add_key
from tenants.management.base import ReportingCommand
from tenants.runtime import installation


class Command(ReportingCommand):
    help = (
        "Recompute the stored digests with a new secret key. The generated key file gets a new first key; restart "
        "afterwards. With STADTTOR_SECRET_KEY, first restart with the new key in it and the old one in "
        "STADTTOR_OLD_SECRET_KEY. Safe to interrupt and to repeat."
    )
    runs_long = True

    def report(self, **options: Any) -> dict[str, Any]:
        unknown_tables.refuse()  # or the old key would be given up while they still need it
        if file := settings.STADTTOR_SECRET_KEY_FILE:
            add_key(file, secrets.token_urlsafe(50))
        elif len(set(digests.secret_keys())) == 1:
            raise CommandError(
                "STADTTOR_OLD_SECRET_KEY names no other key. Restart every process with the old key in it and a new "
                "one in STADTTOR_SECRET_KEY, then run this again. `openssl rand -hex 32` makes a key."
            )
        with all_cities():
            recomputed = digests.recompute()
        installation.release_old_secret_key()
        return {"recomputed": recomputed, "restart_needed": bool(file)}
