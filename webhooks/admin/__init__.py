"""The city's pages for webhooks, and what webhooks add to the dashboards and to the pages of keys."""

from webhooks.admin import dashboard, deliveries, endpoints, keys, operator  # noqa: F401 (they register their pages)
