"""`make sbom`. Needs a package index: `make package`."""

import json
import subprocess
import sys
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from project import __version__
from tests.support.processes import ROOT

pytestmark = pytest.mark.package


def test_it_lists_what_stadttor_needs_to_run_with_versions_and_licences(tmp_path):
    places = [f"PYTHON={sys.executable}", f"SBOM={tmp_path}/out/sbom.json", f"SBOM_VENV={tmp_path}/venv"]
    subprocess.run(["make", "sbom", *places], cwd=ROOT, check=True)

    sbom = json.loads((tmp_path / "out/sbom.json").read_text())
    own, listed = sbom["metadata"]["component"], {canonicalize_name(one["name"]): one for one in sbom["components"]}
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    lines = [line.split("==") for line in (ROOT / "constraints.txt").read_text().splitlines() if "==" in line]
    pinned = {canonicalize_name(name): version for name, version in lines}
    [needs] = [entry["dependsOn"] for entry in sbom["dependencies"] if entry["ref"] == own["bom-ref"]]

    assert (sbom["bomFormat"], own["name"], own["version"]) == ("CycloneDX", "stadttor", __version__)
    assert "licenses" not in own
    assert {listed[canonicalize_name(Requirement(line).name)]["bom-ref"] for line in declared} == set(needs)
    assert "sqlparse" in listed  # which only Django needs
    assert not listed.keys() & {"pip", "pytest", "cyclonedx-bom"}
    assert [name for name, one in listed.items() if one["version"] != pinned.get(name)] == []
    assert [name for name, one in listed.items() if not one.get("licenses")] == []
