from typing import Any

from rest_framework.routers import SimpleRouter


class Router(SimpleRouter):
    """Routes have no trailing slash; `serve_api` drops one that a client sends."""

    def __init__(self) -> None:
        super().__init__(trailing_slash=False)

    def get_lookup_regex(self, viewset: Any, lookup_prefix: str = "") -> str:
        return f"(?P<{viewset.lookup_url_kwarg}>{viewset.lookup_value_regex})"
