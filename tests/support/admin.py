"""Using the admin as a person does, without a browser."""

import html
import re

from django.utils.html import strip_tags

from tenants.context import city_context


def hidden_fields(response):
    return dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', response.text))


def text_of(response):
    """What a reader sees, on one line."""
    return " ".join(html.unescape(strip_tags(response.text)).split())


def secret_in(response):
    return re.search(r'id="secret">([^<]+)<', response.text)[1]


def errors_of(response):
    return response.context["form"].errors


def attention_of(client):
    """The dashboard's items, as text by the address that they lead to."""
    return {item.url: str(item.text) for item in client.get("/admin/").context["attention"]}


def reloaded(row):
    with city_context(row.municipality_id):
        return type(row).objects.get(pk=row.pk)
