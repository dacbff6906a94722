import pytest

from tests.support.operator_api import make_operator_api


@pytest.fixture
def backend(db):
    """A client of the operator API, with both scopes."""
    return make_operator_api()
