from pathlib import Path
from typing import Any

from django.apps import AppConfig, apps
from django.conf import settings
from django.core.management import BaseCommand, CommandParser, call_command
from django.core.management.commands import makemessages
from django.core.management.utils import popen_wrapper

# In place of gettext's, whose date would change with every run.
HEADER = r"""msgid ""
msgstr ""
"Language: de\n"
"Content-Type: text/plain; charset=UTF-8\n"
"Plural-Forms: nplurals=2; plural=(n != 1);\n"
"""


class Command(BaseCommand):
    help = "Update each app's German catalogue from its code and templates, and compile it. Needs GNU gettext."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("labels", nargs="*", metavar="app", help="default: all")

    def handle(self, *args: Any, **options: Any) -> None:
        for app in _own_apps():
            if app.label in (options["labels"] or [app.label]):
                call_command(
                    _Extract(app), locale=["de"], no_location=True, no_obsolete=True, no_wrap=True, verbosity=0
                )
                for catalogue in Path(app.path).glob("locale/*/LC_MESSAGES/django.po"):
                    self._compile(catalogue)

    def _compile(self, catalogue: Path) -> None:
        _header, _, entries = catalogue.read_text().partition("\n\n")
        catalogue.write_text(f"{HEADER}\n{entries}")
        output = str(catalogue.with_suffix(".mo"))
        _, report, _ = popen_wrapper(["msgfmt", "--check-format", "--statistics", "-o", output, str(catalogue)])
        self.stdout.write(f"{catalogue.relative_to(settings.BASE_DIR)}: {report}")


class _Extract(makemessages.Command):
    """Django looks at one folder tree, but an app's templates are in templates/<app>/."""

    # A guessed translation is more work to check than a missing one is to write.
    msgmerge_options = [*makemessages.Command.msgmerge_options, "--no-fuzzy-matching"]

    def __init__(self, app: AppConfig) -> None:
        super().__init__()
        self.app = app

    def find_files(self, root: str) -> list[Any]:
        folder = Path(self.app.path)
        found = super().find_files(str(folder)) + super().find_files(str(settings.BASE_DIR / "templates"))
        self.locale_paths = [str(folder / "locale")]
        (folder / "locale").mkdir(exist_ok=True)
        own = [file for file in found if _owner(Path(file.path)) is self.app]
        return [self.translatable_file_class(file.dirpath, file.file, self.locale_paths[0]) for file in own]


def _own_apps() -> list[AppConfig]:
    """Nested apps before the apps that hold them."""
    own = [app for app in apps.get_app_configs() if Path(app.path) == settings.BASE_DIR / app.name.replace(".", "/")]
    return sorted(own, key=lambda app: -len(app.path))


def _owner(file: Path) -> AppConfig:
    for app in _own_apps():
        if file.is_relative_to(app.path) or file.is_relative_to(settings.BASE_DIR / "templates" / app.label):
            return app
    return apps.get_app_config("tenants")  # the common frame, such as templates/admin/
