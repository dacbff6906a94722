"""The package of docs/extending.md: sold per plan, switched off, and taken away."""

import zipfile

import pytest

from tests.support.catalogs import write_bikes_package
from tests.support.installations import refusal_of

ADD_BIKE = """
from bikes.fleet import add_bike
from tenants.audit import SYSTEM
from tenants.cities import find_city
from tenants.context import city_context
with city_context(find_city("astadt")):
    add_bike("Mühlentor", livemode=True, actor=SYSTEM)
"""
BIKES = "/admin/city/astadt/bikes/bike/"


@pytest.fixture
def run(installation):
    def run(*arguments, products="bikes"):
        result = installation.run(*arguments, STADTTOR_PRODUCTS=products)
        assert result.returncode == 0, result.stderr

    return run


@pytest.fixture
def token(installation, run):
    """A key of a city that has one bike."""
    write_bikes_package(installation.folder)
    installation.environment["PYTHONPATH"] = str(installation.folder)
    run("makemigrations", "bikes")
    run("createcity", "astadt")
    run("shell", "-c", ADD_BIKE)
    return installation.json("issuekey", "astadt", "App", "--scope=read:bikes", STADTTOR_PRODUCTS="bikes")["key"]


def test_it_has_its_page_and_route_only_where_it_runs_and_is_sold(inside, run, token):
    def seen(products):
        pages = inside("visit", "administrator@astadt.example", "/admin/city/astadt/", products=products)
        return "Mühlentor" in pages.get(BIKES, [0, ""])[1], inside("call", token, "bikes", products=products)["bikes"][
            0
        ]

    inside("add_people", products="bikes")

    assert seen("bikes") == (True, 200)
    assert seen("transit,-bikes") == (False, 404)
    run("shell", "-c", "from tenants.models import Plan; Plan.objects.update(products=['transit'])")
    assert seen("transit,bikes") == (False, 403)


def test_without_its_models_no_command_passes_over_its_rows(installation, inside, run, token):
    run("migrate", products="none")
    inside("add_people", products="none")
    run("updatecity", "astadt", "--no-active", products="none")
    export, delete = ["exportcity", "astadt", "out.zip"], ["deletecity", "astadt", "--confirm", "astadt"]

    for command in (export, delete, ["rotateencryptionkey"], ["rotatesecretkey"]):
        assert "bikes_bike" in refusal_of(installation.run(*command, STADTTOR_PRODUCTS="none"))
    assert "bikes_bike" in inside("visit", "operator", "/operator/", products="none")["/operator/"][1]
    assert "bikes_bike" in installation.listen("web", "--workers", "1", STADTTOR_PRODUCTS="none").log.read_text()
    run("backup", "all.backup", products="none")  # which compares its rows with each table's

    run("migrate", products="none,-bikes")
    run(*export, products="none,-bikes")
    run(*delete, products="none,-bikes")

    assert "Mühlentor" in zipfile.ZipFile(installation.folder / "out.zip").read("tables/bikes.bike.jsonl").decode()


def test_a_route_that_is_taken_stops_start_up(installation):
    write_bikes_package(installation.folder)
    routes = installation.folder / "bikes/routes.py"
    routes.write_text(routes.read_text().replace('register("bikes"', 'register("vehicles"'))
    installation.environment["PYTHONPATH"] = str(installation.folder)

    assert "bikes.routes: the route vehicles" in refusal_of(
        installation.run("check", STADTTOR_PRODUCTS="transit,bikes")
    )
    assert installation.run("check", STADTTOR_PRODUCTS="bikes").returncode == 0
