PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: run test package lowest lint messages bench faults sbom screenshots

run: $(VENV)/.run
	$(BIN)/stadttor demo $(ARGS)

test: $(VENV)/.test
	$(BIN)/pytest --numprocesses auto $(ARGS)

package: $(VENV)/.test
	$(BIN)/pytest -m package $(ARGS)

LOWEST := .venv-lowest
SMOKE := tests/project/test_demo.py

# uv can choose the lowest versions, which pip cannot. They go in last, or the tests' tools would raise some.
# Schemathesis does not load with the lowest jsonschema-rs.
lowest: $(VENV)/.test
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip install --quiet --python $(LOWEST) --constraint constraints.txt --requirement pyproject.toml --extra test
	$(BIN)/uv pip install --quiet --python $(LOWEST) --upgrade --resolution lowest-direct --requirement pyproject.toml
	$(LOWEST)/bin/pytest -p no:schemathesis --numprocesses auto $(or $(ARGS),$(SMOKE))

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python manage.py makemigrations --check --dry-run

messages: $(VENV)/.run
	$(BIN)/python manage.py messages $(ARGS)

# Needs Chromium and pngquant.
screenshots: $(VENV)/.test
	$(BIN)/python -m tests.screenshots

SBOM ?= dist/stadttor.cdx.json
SBOM_VENV ?= .venv-sbom

# Stadttor goes into a new environment without pip or the tool itself, so that only what it needs to run is listed.
# The tool cannot read a dynamic version, so it gets a copy of pyproject.toml with the number in it.
sbom:
	$(PYTHON) -m venv $(SBOM_VENV)/tool
	$(SBOM_VENV)/tool/bin/pip install --quiet 'cyclonedx-bom>=9,<10'
	$(PYTHON) -m venv --clear --without-pip $(SBOM_VENV)/run
	$(SBOM_VENV)/tool/bin/pip --python $(SBOM_VENV)/run install --quiet --no-compile --constraint constraints.txt .
	sed "s/^dynamic = .*/$$(grep -o 'version.*' project/__init__.py | tr -d _)/" pyproject.toml > $(SBOM_VENV)/pyproject.toml
	mkdir -p $(dir $(SBOM))
	$(SBOM_VENV)/tool/bin/cyclonedx-py environment --pyproject $(SBOM_VENV)/pyproject.toml \
		--gather-license-texts --output-reproducible --output-file $(SBOM) $(SBOM_VENV)/run

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Stadttor needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.run: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	@touch $@

$(VENV)/.test: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[test]'
	@touch $@

$(VENV)/.lint: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[test,lint]'
	@touch $@

# Needs root, iproute2, nftables, libfaketime and PostgreSQL's server programs.
faults: $(VENV)/.test
	$(BIN)/python -m tests.faults $(ARGS)

PEERS := .venv-peers

# Needs nginx with its echo module, redis-server, wrk and PostgreSQL's server programs.
bench: $(VENV)/.test $(PEERS)/.installed
	$(BIN)/python -m tests.support.postgres $(BIN)/python -m tests.benchmarks $(ARGS)

$(PEERS)/.installed: tests/benchmarks/peer/requirements.txt
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/python -m pip install --quiet --requirement $<
	@touch $@
