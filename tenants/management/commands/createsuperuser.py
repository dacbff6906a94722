from django.contrib.auth.management.commands import createsuperuser

from tenants.management.base import StadttorCommand


class Command(StadttorCommand, createsuperuser.Command):
    help = "Create an operator, who signs in at /operator/."
