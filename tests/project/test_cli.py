import re

import pytest
from django.core.management import get_commands

from project import __version__
from tests.support.processes import Processes


@pytest.mark.parametrize(
    ("arguments", "start"),
    [
        ([], "Usage: stadttor COMMAND"),
        (["--help"], "Usage: stadttor COMMAND"),
        (["help", "listen"], "usage: stadttor listen"),
        (["--version"], __version__),
    ],
)
def test_help_creates_no_data_folder(tmp_path, arguments, start):
    result = Processes(tmp_path).run(*arguments)

    assert (result.returncode, result.stdout[: len(start)]) == (0, start)
    assert not list(tmp_path.iterdir())


def test_the_overview_names_the_product_s_commands(tmp_path):
    ours = {
        name for name, app in get_commands().items() if app.startswith(("project", "webhooks", "apikeys", "tenants"))
    }

    listed = re.findall(r"^  (\w+)", Processes(tmp_path).run("help").stdout, re.MULTILINE)

    assert set(listed) >= ours - {"messages", "migrate"} | {"listen"}
