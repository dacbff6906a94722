from django import template
from django.conf import settings
from django.template.loader import render_to_string

from tenants.admin import display

register = template.Library()

for _name in ("admin_url", "badge", "city_url", "exact_time", "link", "relative_time"):
    register.filter(getattr(display, _name))


@register.simple_tag
def brand() -> str:
    return settings.STADTTOR_BRAND


@register.simple_block_tag
def table(content: str, *headings: str, label: str) -> str:
    """Around the rows of a table that scrolls sideways, by keyboard too. An empty heading gives no column."""
    context = {"rows": content, "headings": filter(None, headings), "label": label}
    return render_to_string("admin/includes/table.html", context)
