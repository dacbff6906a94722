"""docs/adopting.md, run as it is written. Only the ports are changed, and it waits where a reader would."""

import hashlib
import json
import re
import shlex
import shutil
import sys

import pytest

from tests.clients.support import CLIENT, GUIDE, write_catalog, write_product
from tests.support import guides
from tests.support.processes import Processes, free_port


@pytest.mark.skipif(not (shutil.which("curl") and shutil.which("jq")), reason="needs curl and jq")
def test_from_an_existing_product_to_the_first_delivery_and_out_again(tmp_path):
    ports = {port: str(free_port()) for port in ("8000", "8001", "9000")}

    def with_free_ports(text):
        return re.sub(r"\b(8000|8001|9000)\b", lambda found: ports[found[0]], text)

    *sections, leaving = (
        "".join(guides.blocks(GUIDE, re.escape(heading), "sh"))
        for heading in re.findall(r"^## (.*)", guides.page(GUIDE), re.MULTILINE)
    )
    both_arrive = "timeout 60 sh -c 'until [ $(grep -c \"verified {\" steps-0.log) = 2 ]; do sleep 0.1; done'\n"
    script = "".join([f'python3() {{ {shlex.quote(sys.executable)} "$@"; }}\n', *sections, both_arrive, leaving])
    write_catalog(tmp_path)
    write_product(tmp_path)
    (tmp_path / "receiver.py").write_text(with_free_ports(guides.files(GUIDE)["receiver.py"]))

    with Processes(tmp_path, PYTHONPATH=CLIENT) as processes:
        output = guides.follow(processes, with_free_ports(script))

    delivered = [json.loads(body) for body in re.findall("verified ({.*})", output)]
    assert [event["data"] for event in delivered] == [{"id": "17"}, {"id": "42"}]
    assert "stadttor-city: altstadt" in output.lower()
    assert "/account/invit" in output
    assert hashlib.sha256(b"old-key-0123456789abcdef").hexdigest() in output
    assert '"secret":"Geheim!2024"' in output
    assert "slug: altstadt\ndeleted_at: " in output
