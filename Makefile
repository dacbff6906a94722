PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: run test package lint messages bench faults

run: $(VENV)/.run
	$(BIN)/stadttor demo $(ARGS)

test: $(VENV)/.test
	$(BIN)/pytest --numprocesses auto $(ARGS)

package: $(VENV)/.test
	$(BIN)/pytest -m package $(ARGS)

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python manage.py makemigrations --check --dry-run

messages: $(VENV)/.run
	$(BIN)/python manage.py messages $(ARGS)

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

# Needs PostgreSQL's server programs.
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
