"""Integrators are a vendor's people. For them everything in the admin is closed unless it says `for_integrators`."""

from collections.abc import Callable
from typing import Any, TypeVar

from django.http import HttpRequest

from tenants.models import Membership

F = TypeVar("F", bound=Callable[..., Any])


def is_integrator(request: HttpRequest) -> bool:
    return getattr(request, "role", "") == Membership.Role.INTEGRATOR


def own_application(request: HttpRequest) -> Any:
    """The one application that an integrator works on. None for the city's staff and the operator."""
    grant = getattr(request, "grant", None)
    return grant.application if grant else None


def for_integrators(function: F) -> F:
    """Opens a view or a dashboard's function. It must then keep to `own_application` itself."""
    vars(function)["for_integrators"] = True
    return function


def is_open(request: HttpRequest, part: object) -> bool:
    """Whether a view, a model's admin, a page, a panel or a dashboard's function is there for this person."""
    return not is_integrator(request) or getattr(part, "for_integrators", False)
