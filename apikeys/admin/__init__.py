"""The city's pages for applications and keys."""

from apikeys.admin import applications, dashboard, keys  # noqa: F401 (they register their pages)
