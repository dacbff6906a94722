from typing import Any

from django import template
from django.conf import settings
from django.template.loader import render_to_string
from django.utils.html import format_html

from tenants import branding
from tenants.admin import display

register = template.Library()

for _name in ("admin_url", "badge", "city_url", "exact_time", "link", "relative_time"):
    register.filter(getattr(display, _name))


@register.simple_tag
def brand() -> str:
    """As in the names of headers."""
    return settings.STADTTOR_BRAND


@register.simple_tag
def site_title() -> str:
    return settings.STADTTOR_TITLE


register.simple_tag(branding.logo_url)


@register.simple_tag
def logo() -> str:
    """The operator's own may have any shape and colour, so it gets a class that makes room and a ground for it."""
    size = 'class="logo"' if settings.STADTTOR_LOGO else 'width="28"'
    return format_html(f'<img src="{{}}" alt="" {size} height="28">', branding.logo_url())


@register.inclusion_tag("admin/includes/legal.html")
def legal_links() -> dict[str, Any]:
    return {"links": branding.legal_links()}


@register.simple_block_tag
def table(content: str, *headings: str, label: str) -> str:
    """Around the rows of a table that scrolls sideways, by keyboard too. An empty heading gives no column."""
    context = {"rows": content, "headings": filter(None, headings), "label": label}
    return render_to_string("admin/includes/table.html", context)
