# Each target does its own set-up, in .venv, at the versions in requirements.lock.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint requirements.lock

# PostgreSQL will not run as root, so root's copy must lie where another user can reach it.
CLUSTER_TOOLS ?= $(if $(filter 0,$(shell id -u)),/opt/judgewatch-cluster,$(abspath $(VENV))/cluster)
# The store's contract: what must hold wherever the verdicts are.
CONTRACT := tests/store tests/rates tests/admin/test_retention.py tests/admin/test_forget.py \
	tests/admin/test_undo.py tests/files/test_dimensions.py \
	tests/files/test_importing.py tests/files/test_round_trip.py tests/remedies/test_compare.py \
	tests/pipelines/test_following.py tests/themes \
	tests/agreement/test_second_opinion.py::test_monitors_share_the_passes_over_the_store
# Many tests wait for a server or a browser, so even two cores keep four workers busy.
WORKERS ?= --numprocesses 4 --dist loadfile

.PHONY: demo test test-cluster lint check-install bench lock

demo: $(VENV)/.product
	$(BIN)/judgewatch demo $(ARGS)

test: $(VENV)/.development
	$(BIN)/pytest $(WORKERS) $(ARGS)

test-cluster: $(VENV)/.development $(CLUSTER_TOOLS)/.installed
	$(BIN)/pytest --cluster=$(CLUSTER_TOOLS) $(or $(ARGS),$(CONTRACT) tests/cluster)

lint: $(VENV)/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check-install: $(VENV)/.development
	$(BIN)/pytest --numprocesses 2 --dist loadfile tests/product/check_install.py tests/product/check_sender.py

bench: $(VENV)/.benchmarks $(if $(filter load.cluster,$(or $(ARGS),load.cluster)),$(CLUSTER_TOOLS)/.installed)
	CLUSTER_TOOLS=$(CLUSTER_TOOLS) $(BIN)/python -m benchmarks $(ARGS)

lock: $(VENV)/.product
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file requirements.lock

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "judgewatch needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.product: pyproject.toml requirements.lock | $(BIN)/python
	@echo "Installing judgewatch in $(VENV). The first time takes a minute or two."
	$(INSTALL) --editable .
	@touch $@

$(VENV)/.development: pyproject.toml requirements.lock | $(BIN)/python
	$(INSTALL) --editable '.[dev,cluster]'
	@touch $@ $(VENV)/.product

$(VENV)/.benchmarks: $(VENV)/.development
	$(INSTALL) --editable '.[dev,cluster,bench]'
	@touch $@

$(CLUSTER_TOOLS)/.installed: | $(BIN)/python
	@command -v micromamba >/dev/null || { echo "Install micromamba, which fetches Trino, PostgreSQL and SeaweedFS."; exit 1; }
	micromamba create --yes --quiet --prefix $(CLUSTER_TOOLS) --override-channels --channel conda-forge \
		trino-server=434 postgresql=18 seaweedfs=4
	@touch $@
