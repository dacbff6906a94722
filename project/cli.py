"""The `stadttor` command."""

import os
import sys


def main() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "project.settings")
    from django.core.exceptions import ImproperlyConfigured
    from django.core.management import execute_from_command_line

    try:
        import django

        django.setup()
        execute_from_command_line(["stadttor", *sys.argv[1:]])
    except ImproperlyConfigured as error:
        sys.exit(f"stadttor: {error}")
