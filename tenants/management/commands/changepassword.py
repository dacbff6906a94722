from typing import Any

from django.contrib.auth.management.commands import changepassword

from tenants.accounts import record, sign_in
from tenants.audit import command_actor


class Command(changepassword.Command):
    def handle(self, *args: Any, **options: Any) -> str | None:
        """Django's command, and an entry in the record of sign-ins."""
        done = super().handle(*args, **options)
        user = sign_in.account_for(options["username"] or command_actor().name)
        record.of_account(user, record.Event.PASSWORD_CHANGED, record.Method.OPERATOR)
        return done
