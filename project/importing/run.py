"""An import: check every line, and only then store all rows in one transaction."""

from pathlib import Path

from django.db import IntegrityError

from project.importing.applications import Applications
from project.importing.cities import Cities
from project.importing.endpoints import Endpoints
from project.importing.keys import Keys
from project.importing.kind import Kind
from project.importing.pending import Pending
from project.importing.reading import Contents, read
from project.importing.report import Report
from tenants.audit import Actor
from tenants.context import all_cities
from tenants.errors import Conflict
from tenants.portability.tables import Progress
from webhooks.destinations.http.addresses import without_name_server

KINDS: dict[str, type[Kind]] = {
    "city": Cities,
    "application": Applications,
    "api_key": Keys,
    "webhook_endpoint": Endpoints,
}


def import_data(path: Path, *, dry_run: bool = False, actor: Actor, progress: Progress) -> Report:
    """If the report has errors, nothing was stored."""
    report = Report()
    with all_cities(), without_name_server(), Pending(actor) as pending:
        _check(read(path, KINDS, report, progress), pending, report, progress)
        if not (report.errors or dry_run):
            try:
                pending.store(progress)
            except IntegrityError:
                raise Conflict(
                    "Something that the file names was created or deleted during the import. "
                    "Nothing was imported. Run the command again."
                ) from None
    return report


def _check(contents: Contents, pending: Pending, report: Report, progress: Progress) -> None:
    cities = Cities(pending, report, contents.slugs)
    cities.check(contents.lines.pop("city"), progress)
    applications = Applications(cities)
    applications.check(contents.lines.pop("application"), progress)
    keys = Keys(applications)
    keys.check(contents.lines.pop("api_key"), progress)
    Endpoints(keys).check(contents.lines.pop("webhook_endpoint"), progress)
