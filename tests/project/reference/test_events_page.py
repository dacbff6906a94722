from io import StringIO

from django.core.management import call_command

from tests.support.processes import ROOT


def test_the_event_reference_is_current():
    page = StringIO()

    call_command("eventdocs", stdout=page)

    assert (ROOT / "docs/events.md").read_text() == page.getvalue(), "run: stadttor eventdocs > docs/events.md"
