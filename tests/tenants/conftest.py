import pytest

from tests.support.rows import fill


@pytest.fixture
def filled(city, other_city):
    """Both cities have a row of every model. A's text says "ourmark" and B's "theirmark"."""
    fill(city, "ourmark")
    fill(other_city, "theirmark")
