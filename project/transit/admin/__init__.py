"""The bus's pages on the city site. Importing a module registers its pages."""

from project.transit.admin import bookings, dashboard, fleet, imports, lines, network, trips  # noqa: F401
