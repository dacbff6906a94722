"""The `stadttor` command."""

import gc
import os
import sys
from importlib import import_module

from project import __version__
from project.demo.environment import set_apart

_OVERVIEW = """\
Usage: stadttor COMMAND [OPTIONS]

Run
  demo             Try it: two sample cities, a key and a local receiver
  serve            Migrate, then run web and worker
  web              Serve the API and the admin
  worker           Send webhooks and do the background work

Manage
  createsuperuser  Create an operator
  changepassword   Set a person's password
  createcity       Create a city
  listcities       List the cities
  updatecity       Activate or deactivate a city, or its API
  importdata       Bring cities, keys and endpoints over from another system
  exportcity       Write all of a city's data to a zip file
  importcity       Create a city from such a file
  deletecity       Delete an inactive city and all its data
  issuekey         Issue an API key
  listkeys         List a city's keys
  revokekey        Revoke a key
  issueoperatorkey Issue a key for the operator API
  importgtfs       Import a city's timetable
  rotateencryptionkey
                   Re-encrypt all data with a new key
  rotatesecretkey  Change the secret key

Keep
  backup           Write all data to one file, and check it
  restore          Read a backup into an empty database
  migrate          Upgrade the database to this version

Integrate
  listen           Follow the event feed, and print or forward its events
  eventdocs        Print the event reference as Markdown

`stadttor help COMMAND` explains one. `stadttor help --commands` also lists Django's."""


def main() -> None:
    """What needs no installation is answered before the settings load, since they create the data folder."""
    match sys.argv[1:]:
        case [] | ["help" | "--help" | "-h"]:
            print(_OVERVIEW)
        case ["version" | "--version"]:
            print(__version__)
        case ["help", "listen"]:
            import_module("project.listen.command").main(["--help"])
        case ["listen", *arguments]:
            import_module("project.listen.command").main(arguments)
        case _:
            _run_in_django()


def _run_in_django() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "project.settings")
    if sys.argv[1:2] == ["demo"]:
        set_apart()
    import django
    from django.core.exceptions import ImproperlyConfigured
    from django.core.management import execute_from_command_line

    try:
        gc.disable()  # what is loaded now stays, so the collector need never look at it
        django.setup()
        gc.freeze()
        gc.enable()
        execute_from_command_line(["stadttor", *sys.argv[1:]])
    except ImproperlyConfigured as error:
        sys.exit(f"stadttor: {error}")
