# `make demo` and `make test` need only Python 3.11+, git and make. Everything is installed into .venv.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
DOJO ?= .runtimes/agentdojo
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
CLIENT := $(wildcard client/pyproject.toml)
COMPILE := uv pip compile --quiet --universal --python-version 3.11 --no-annotate --custom-compile-command "make pins"

.PHONY: help demo test test-postgres bench faults agentdojo lint install runtimes pins

help:
	@echo "make demo           run the demo (ARGS='--port 8123')"
	@echo "make test           run the tests (ARGS='-k expiry')"
	@echo "make test-postgres  run them on a throwaway PostgreSQL and Redis (ARGS='-m on_postgres' as CI does)"
	@echo "make bench          measure speed (ARGS='--only verdicts --scale 0.2')"
	@echo "make faults         run the long fault run (ARGS='--actions 1000 --faults 16')"
	@echo "make agentdojo      replay AgentDojo's attacks through a real server"
	@echo "make lint           check style, types, imports and migrations"
	@echo "make install        install what test and lint need, and run nothing"
	@echo "make runtimes       install Copilot, Gitea, Omnigent and Playwright's MCP server, without which their tests skip"
	@echo "make pins           rewrite requirements/ with uv (ARGS=--upgrade for newer versions)"

demo: $(VENV)/runtime.installed
	@exec $(BIN)/sayso demo $(ARGS)

test: install
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder $(ARGS)

test-postgres:
	SAYSO_TEST_STACK=postgres $(MAKE) test ARGS='-m "not any_stack" $(ARGS)'

bench: install .runtimes/omnigent.installed .runtimes/contextforge.installed
	@$(BIN)/python -m benchmarks.speed $(ARGS)

faults: install
	$(BIN)/python -m benchmarks.faults $(ARGS)

agentdojo: $(VENV)/runtime.installed $(DOJO)/installed
	@$(DOJO)/bin/python benchmarks/agentdojo/run.py --python $(BIN)/python $(ARGS)

# It brings several model SDKs, so it gets an environment of its own. pip 25.1 is the first to read groups.
$(DOJO)/installed: pyproject.toml
	$(PYTHON) -m venv $(DOJO)
	$(DOJO)/bin/python -m pip install --quiet "pip>=25.1"
	$(DOJO)/bin/python -m pip install --quiet --group agentdojo
	@touch $@

# Loading the settings makes a data folder, which should not be the one that `sayso serve` uses.
lint: export SAYSO_DATA_DIR := $(VENV)/lint-data
lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	cd client && $(abspath $(BIN))/lint-imports
	DATABASE_URL= $(BIN)/python manage.py makemigrations --check --dry-run

install: $(VENV)/dev.installed

runtimes: .runtimes/copilot.installed .runtimes/gitea.installed .runtimes/mcp.installed .runtimes/omnigent.installed

# Proprietary, and only for the tests.
.runtimes/copilot.installed:
	npm install --silent --prefix .runtimes/copilot --ignore-scripts --no-audit --no-fund @github/copilot@1.0.102
	@touch $@

# A real REST API and git host.
.runtimes/gitea.installed:
	micromamba create --quiet --yes --prefix $(abspath .runtimes/gitea) --channel conda-forge gitea=1.25.5
	@touch $@

# Playwright's MCP server and the official TypeScript client. The tests give it Debian's Chromium.
.runtimes/mcp.installed:
	npm install --silent --prefix .runtimes/mcp --ignore-scripts --no-audit --no-fund \
		@playwright/mcp@0.0.86 @modelcontextprotocol/sdk@1.32.3
	@touch $@

# Omnigent needs Python 3.12 and has pins of its own. uv does not look among pyenv's inactive versions.
OMNIGENT_PYTHON ?= $(firstword $(wildcard $(or $(PYENV_ROOT),$(HOME)/.pyenv)/versions/3.12*/bin/python) 3.12)
.runtimes/omnigent.installed: | $(VENV)/dev.installed
	$(BIN)/uv venv --quiet --clear --no-project --python $(OMNIGENT_PYTHON) .runtimes/omnigent
	$(BIN)/uv pip install --quiet --python .runtimes/omnigent 'omnigent==0.19.*'
	@touch $@

# Only for `make bench`. It needs Python 3.12 too.
CONTEXTFORGE_PYTHON ?= $(OMNIGENT_PYTHON)
.runtimes/contextforge.installed: | $(VENV)/dev.installed
	$(BIN)/uv venv --quiet --clear --no-project --python $(CONTEXTFORGE_PYTHON) .runtimes/contextforge
	$(BIN)/uv pip install --quiet --python .runtimes/contextforge mcp-contextforge-gateway==1.1.0
	@touch $@

pins:
	$(COMPILE) $(ARGS) pyproject.toml --output-file requirements/runtime.txt
	$(COMPILE) $(ARGS) pyproject.toml --group dev $(if $(CLIENT),$(CLIENT) --all-extras) \
		--constraints requirements/runtime.txt --output-file requirements/dev.txt

$(VENV)/created:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || { \
		echo "Sayso needs Python 3.11 or newer, and '$(PYTHON) --version' says: $$($(PYTHON) --version 2>&1)"; \
		echo "Name another like this: make $(MAKECMDGOALS) PYTHON=python3.12"; exit 1; }
	@$(PYTHON) -m venv $(VENV) || { echo "On Debian and Ubuntu, run: apt-get install python3-venv"; exit 1; }
	@touch $@

$(VENV)/runtime.installed: $(VENV)/created requirements/runtime.txt pyproject.toml
	@echo "Installing Sayso's pinned dependencies into $(VENV) ..."
	@$(PIP) --no-deps --requirement requirements/runtime.txt --editable .
	@touch $@

$(VENV)/dev.installed: $(VENV)/runtime.installed requirements/dev.txt $(CLIENT)
	@echo "Installing the pinned test tools into $(VENV) ..."
	@$(PIP) --no-deps --requirement requirements/dev.txt $(if $(CLIENT),--editable client)
	@touch $@
