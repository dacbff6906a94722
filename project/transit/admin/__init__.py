"""The bus's pages on the city site. Importing a module registers its pages."""

from project.transit.admin import agencies, bookings, calendars, dashboard, fleet, imports, lines, stops, trips  # noqa: F401
