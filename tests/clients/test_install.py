"""The Python client in a new virtual environment. Needs a package index: `make package`."""

import pytest

from tests.clients.support import CLIENT, output_of, product_beside
from tests.package.test_install import install, run
from tests.support.processes import ROOT

pytestmark = pytest.mark.package


def test_from_a_git_url_it_is_whole_and_works_without_django(tmp_path, stadttor):
    programs = install(tmp_path, f"git+{ROOT.as_uri()}#subdirectory=clients/python")
    script = """if True:
        import importlib.util, sys, stadttor_client
        print(stadttor_client.Operator(*sys.argv[1:]).put_city("from-git", name="Git")["slug"])
        print(importlib.util.find_spec("django"))
    """

    assert run(programs / "python", "-Ic", script, stadttor.url, stadttor.key).split() == ["from-git", "None"]
    [installed] = (tmp_path / "lib").glob("python*/site-packages")
    shipped = run("git", "ls-files", "stadttor_client", cwd=CLIENT).splitlines()
    assert "stadttor_client/py.typed" in shipped
    assert [name for name in shipped if not (installed / name).exists()] == []


def test_from_a_path_it_works_with_the_oldest_versions_that_it_allows(tmp_path, stadttor):
    oldest = ["Django==4.2.*", "djangorestframework==3.14.*", "urllib3==2.0.*"]
    programs = install(tmp_path / "venv", f"{CLIENT}[django]", *oldest, "django-environ", "psycopg[binary]")
    stadttor.operator.put_city("altstadt", name="Altstadt")
    key = stadttor.new_key("altstadt", ["write:rentals"])["key"]
    script = f"""if True:
        from django.test import Client
        client = Client(HTTP_HOST="127.0.0.1", HTTP_AUTHORIZATION="Bearer {key}")
        print(client.get("/bikes").status_code, client.post("/bikes", {{"number": "42"}}).status_code)
    """

    with product_beside(stadttor, tmp_path) as product:
        product.command = (programs / "python", "-E", "manage.py")
        output_of(product.run("loaddata", "bikes"))
        assert output_of(product.run("shell", "-c", script)) == "403 204\n"
        output_of(product.run("stadttor_relay", "--once"))

    assert [event["data"] for event in stadttor.feed("altstadt")] == [{"id": "42"}]
