import pytest

from tests.clients.support import Stadttor, product_beside
from tests.support.installations import new_installation


@pytest.fixture(scope="package")
def stadttor(tmp_path_factory):
    """Shared, so each test makes cities of its own, and starts it again if it has killed it."""
    with new_installation(tmp_path_factory.mktemp("stadttor")) as processes:
        yield Stadttor(processes)


@pytest.fixture(scope="module")
def product(stadttor, tmp_path_factory):
    with product_beside(stadttor, tmp_path_factory.mktemp("product")) as processes:
        yield processes
