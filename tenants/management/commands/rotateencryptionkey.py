from pathlib import Path
from typing import Any

from cryptography.fernet import Fernet
from django.conf import settings
from django.core.management import CommandError

from tenants import unknown_tables
from tenants.encryption.rotation import add_key, reencrypt_all
from tenants.management.base import ReportingCommand


class Command(ReportingCommand):
    help = (
        "Re-encrypt all data with a new key, while the product runs. The generated key file gets a new first key. "
        "With STADTTOR_ENCRYPTION_KEYS, its first key is used. Safe to interrupt and to repeat."
    )
    runs_long = True

    def report(self, **options: Any) -> dict[str, Any]:
        unknown_tables.refuse()  # or the old key would be given up while they still need it
        source: Any = settings.STADTTOR_ENCRYPTION_KEYS
        if isinstance(source, Path):
            add_key(source, Fernet.generate_key().decode())
        elif len(source) == 1:
            raise CommandError(
                "STADTTOR_ENCRYPTION_KEYS has only one key. Restart every process with OLD,NEW, then with NEW,OLD, "
                "then run this again. `openssl rand -base64 32 | tr +/ -_` makes a key."
            )
        return {"reencrypted": reencrypt_all()}
