"""What higher apps add to a site's first page, or to the page of an object that is not theirs."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from django.http import HttpRequest
from django.template.loader import render_to_string
from django_stubs_ext import StrOrPromise

from tenants.admin.access import AdminRequest, is_administrator
from tenants.admin.integrators import is_integrator, is_open
from tenants.admin.products import is_shown


class Attention(NamedTuple):
    """Something that needs a person, and the page where they can see to it."""

    text: StrOrPromise
    url: str
    link_text: StrOrPromise
    urgent: bool = False


class Step(NamedTuple):
    """One of a new city's first steps. The list shows until all are done that are not optional."""

    title: StrOrPromise
    text: StrOrPromise
    url: str
    done: bool
    order: int = 50
    optional: bool = False


class Panel(NamedTuple):
    """A template with a context of its own: `context(request)`, or `context(request, obj)` on an object's page."""

    template: str
    context: Callable[..., Mapping[str, Any]]
    order: int = 50
    for_integrators: bool = False


def render_panels(panels: Iterable[Panel], request: HttpRequest, *subject: Any) -> list[str]:
    common = {"is_administrator": is_administrator(request), "is_integrator": is_integrator(request)}
    return [
        render_to_string(panel.template, {**common, **panel.context(request, *subject)}, request)
        for panel in sorted(panels, key=lambda panel: panel.order)
        if is_shown(request, panel.context.__module__) and is_open(request, panel)
    ]


def _shown(finders: Iterable[Callable[..., Any]], request: HttpRequest) -> list[Callable[..., Any]]:
    return [find for find in finders if is_shown(request, find.__module__) and is_open(request, find)]


@dataclass
class Dashboard:
    attention: list[Callable[[AdminRequest], Iterable[Attention]]] = field(default_factory=list)
    first_steps: list[Callable[[AdminRequest], Iterable[Step]]] = field(default_factory=list)
    panels: list[Panel] = field(default_factory=list)

    def context(self, request: AdminRequest) -> dict[str, Any]:
        items = [item for find in _shown(self.attention, request) for item in find(request)]
        steps = [
            step for find in _shown(self.first_steps, request) if is_administrator(request) for step in find(request)
        ]
        is_new = any(not (step.done or step.optional) for step in steps)
        return {
            "attention": sorted(items, key=lambda item: not item.urgent),
            "steps": sorted(steps, key=lambda step: step.order) if is_new else [],
            "panels": render_panels(self.panels, request),
        }
