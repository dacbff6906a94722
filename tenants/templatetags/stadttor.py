from django import template
from django.conf import settings
from django.template.loader import render_to_string

from tenants.admin import display

register = template.Library()

for _function in (display.admin_url, display.badge, display.exact_time, display.link, display.relative_time):
    register.filter(_function)


@register.simple_tag
def brand() -> str:
    return settings.STADTTOR_BRAND


@register.simple_block_tag
def table(content: str, *headings: str, label: str) -> str:
    """Around the rows of a table that scrolls sideways, by keyboard too. An empty heading gives no column."""
    context = {"rows": content, "headings": filter(None, headings), "label": label}
    return render_to_string("admin/includes/table.html", context)
