"""Using the admin as a person does, without a browser."""

import html
import re
from html.parser import HTMLParser

import time_machine
from django.utils import timezone
from django.utils.html import strip_tags

from tenants.context import city_context
from tenants.submissions import DOUBLE_CLICK


def hidden_fields(response):
    found = re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', response.text)
    return {name: html.unescape(value) for name, value in found}


class _Entries(HTMLParser):
    def __init__(self):
        super().__init__()
        self.entries, self._open = {}, None

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag == "option" and "selected" in given:
            self._add(self._open, given.get("value"))
        elif "name" not in given or "disabled" in given:
            return
        elif tag in ("select", "textarea"):
            self._open = given["name"]
        elif tag == "input" and given.get("type") not in ("checkbox", "radio", "file", "submit"):
            self._add(given["name"], given.get("value"))
        elif tag == "input" and "checked" in given:
            self._add(given["name"], given.get("value", "on"))

    def handle_data(self, data):
        if self._open and self.lasttag == "textarea":
            self._add(self._open, data.removeprefix("\n"))

    def handle_endtag(self, tag):
        if tag in ("select", "textarea"):
            self._open = None

    def _add(self, name, value):
        self.entries.setdefault(name, []).append(value or "")


def entries_of(response):
    """What a browser would send of the page's form if nobody touched it."""
    parser = _Entries()
    parser.feed(response.text.partition("<main")[2])
    return parser.entries


def in_admin(city, page=""):
    """The full address of a page of that city, given whole or as what follows `/admin/`."""
    return f"/admin/city/{city.slug}/{page.removeprefix('/admin/')}"


def after_a_double_click():
    """A context in which a form that is sent again no longer gets its first answer."""
    return time_machine.travel(timezone.now() + 2 * DOUBLE_CLICK)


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
