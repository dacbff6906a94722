from django import template
from django.conf import settings

from tenants.admin import display

register = template.Library()

for _function in (display.admin_url, display.badge, display.exact_time, display.link, display.relative_time):
    register.filter(_function)


@register.simple_tag
def brand() -> str:
    return settings.STADTTOR_BRAND
