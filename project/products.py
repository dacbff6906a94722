"""Reads STADTTOR_PRODUCTS, and loads the parts of the products that run. docs/extending.md describes a product.

The app of a product that is switched off stays installed. Its tables are then still migrated, guarded, exported
and erased on time. Only its catalogue, pages and routes are left out.
"""

from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from django.apps import apps
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.utils.module_loading import module_has_submodule

from tenants.products import Product, is_switched_off

_CATALOGS = Path(__file__).parent / "catalogs"
_BUILT_IN = {"charging": None, "participation": None, "transit": "project.transit"}
_CATALOG_OF_PACKAGE = "catalog.json"


def select(value: str) -> list[Product]:
    """For the settings, so it imports no product. Those that run come first, and their commands take precedence."""
    entries = list(dict.fromkeys(value.replace(",", " ").split()))
    on = [name for name in entries if not name.startswith("-")]
    off = [name.removeprefix("-") for name in entries if name.startswith("-")]
    if not on:
        raise ValueError("name the products that run, or none")
    if "none" in on and len(on) > 1:
        raise ValueError("none cannot stand beside a product that runs")
    if both := sorted(set(on) & set(off)):
        raise ValueError(f"{both[0]} is both switched on and off")
    running = [_find(name, is_on=True) for name in on if name != "none"]
    # A catalogue that was added to a checkout belongs to an app in INSTALLED_APPS, or to none.
    added = [
        Product(path, None) for path in sorted(_CATALOGS.glob("[!.]*.[jJ][sS][oO][nN]")) if path.stem not in _BUILT_IN
    ]
    resting = [_find(name, is_on=False) for name in dict.fromkeys([*off, *_BUILT_IN]) if name not in on]
    return running + added + resting


def built_in() -> list[Product]:
    return select(",".join(_BUILT_IN))


def _find(name: str, *, is_on: bool) -> Product:
    if name in _BUILT_IN:
        return Product(_CATALOGS / f"{name}.json", _BUILT_IN[name], is_on)
    try:
        spec = find_spec(name) if all(part.isidentifier() for part in name.split(".")) else None
    except ImportError:  # of a package above it
        spec = None
    if not (spec and spec.submodule_search_locations):
        raise ValueError(
            f"{name} is neither a built-in product ({', '.join(_BUILT_IN)}) nor a package that can be imported. "
            "The files in STADTTOR_CATALOG_DIR run without being named here."
        )
    catalog = Path(next(iter(spec.submodule_search_locations))) / _CATALOG_OF_PACKAGE
    if not catalog.is_file():
        raise ValueError(f"the package {name} has no {_CATALOG_OF_PACKAGE} in {catalog.parent}")
    return Product(catalog, name, is_on)


def load_admin_pages() -> None:
    """In place of Django's `autodiscover`, which would take every installed app."""
    for app in apps.get_app_configs():
        if not is_switched_off(app.name) and module_has_submodule(app.module, "admin"):
            import_module(f"{app.name}.admin")


def add_routes(router: Any) -> None:
    for module in _route_modules():
        for prefix, viewset, basename in module.router.registry:
            if any(prefix == taken or basename == name for taken, _viewset, name in router.registry):
                raise ImproperlyConfigured(f"{module.__name__}: the route {prefix} or its name {basename} is taken.")
            router.register(prefix, viewset, basename)


def for_reference(name: str) -> dict[str, dict[str, Any]]:
    """The `EXAMPLES` or the `PARAMETERS` of all products that run."""
    return {key: value for module in _route_modules() for key, value in getattr(module, name, {}).items()}


def _route_modules() -> list[ModuleType]:
    packages = [import_module(product.app) for product in settings.STADTTOR_PRODUCTS if product.app and product.is_on]
    return [import_module(f"{one.__name__}.routes") for one in packages if module_has_submodule(one, "routes")]
