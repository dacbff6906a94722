import json

import pytest


@pytest.fixture
def inside(installation):
    """Runs a step of `inside.py` on the installation, with `STADTTOR_PRODUCTS` set to `products`."""

    def inside(step, *arguments, products="", **environment):
        code = f"from tests.project.products.inside import run; run(*{[step, *arguments]!r})"
        result = installation.run("shell", "--no-imports", "-c", code, STADTTOR_PRODUCTS=products, **environment)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    return inside
