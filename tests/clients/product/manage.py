"""A bike sharing product that existed before Stadttor, with its own users and tenants. It imports none of ours."""

import os

from django.core.management import execute_from_command_line

os.environ["DJANGO_SETTINGS_MODULE"] = "settings"
execute_from_command_line()
