"""The pages for applications and keys."""

from apikeys.admin import applications, dashboard, keys, operator, operator_keys  # noqa: F401 (they register their pages)
