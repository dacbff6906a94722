"""Products that exist for one test."""

import json
from contextlib import contextmanager

from apikeys import scopes
from tenants import products
from tests.support import guides
from webhooks.events import catalog
from webhooks.events.catalog_files import load_file

_REGISTRIES = (
    *(catalog.catalogs, catalog.event_types, catalog.ending_types),
    *(scopes.registry, scopes.publishing, products.titles),
)


@contextmanager
def restored_catalogs():
    before = [(registry, registry.copy()) for registry in _REGISTRIES]
    try:
        yield
    finally:
        for registry, content in before:
            registry.clear()
            registry.update(content)


@contextmanager
def added_catalog(folder, content):
    path = folder / f"{content['name']}.json"
    path.write_text(json.dumps(content))
    with restored_catalogs():
        load_file(path)
        yield


def write_bikes_package(folder):
    """As docs/extending.md has it."""
    [content] = guides.blocks("extending.md", "Publishing over HTTP", "json")
    (folder / "bikes").mkdir()
    for name, text in {"bikes/catalog.json": content, "bikes/__init__.py": "", **guides.files("extending.md")}.items():
        (folder / name).write_text(text)
