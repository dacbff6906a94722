from typing import Any

from django.core.management import BaseCommand

from project.reference.events_page import events_page


class Command(BaseCommand):
    help = "Print the event reference as Markdown, with every catalogue that is loaded."
    requires_system_checks = []

    def handle(self, *args: Any, **options: Any) -> str:
        return events_page()
