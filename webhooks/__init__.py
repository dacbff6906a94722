"""Signed, retried webhooks. A product needs two calls: `webhooks.publish` and `webhooks.erase_personal`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from webhooks.events.erasure import erase_personal
    from webhooks.events.publishing import publish

__all__ = ["erase_personal", "publish"]
_MODULES = {"erase_personal": "webhooks.events.erasure", "publish": "webhooks.events.publishing"}


def __getattr__(name: str) -> Any:
    """Django imports this package before models may be imported."""
    if name in __all__:
        return getattr(import_module(_MODULES[name]), name)
    raise AttributeError(name)
