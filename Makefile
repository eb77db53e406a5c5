# Every target installs what it needs into .venv, at the versions in requirements.lock.

PYTHON ?= python3
VENV ?= .venv
PORT ?= 9092
# More than the cores of a small machine, as many tests mostly wait for a broker.
WORKERS ?= 3
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint requirements.lock
BENCHMARKS := $(patsubst benchmarks/%.py,benchmark-%,$(shell grep -l "^    main()" benchmarks/*.py))

.PHONY: help demo test test-install test-upgrade test-image faults lint format lock broker jars programs
.PHONY: docs reference schema names proto dashboard benchmark $(BENCHMARKS)
.NOTPARALLEL:

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z].*## / {printf "make %-14s %s\n", $$1, $$2}' Makefile

demo: $(VENV)/.has-levbag ## Watch the service learn a drifting stream
	$(BIN)/levbag demo $(ARGS)

test: $(VENV)/.group-dev $(VENV)/.group-docs ## Run the tests; ARGS go to pytest
	@$(BIN)/python -c 'from levbag_core.model import warm_up; warm_up()'  # once, not in each worker
	$(BIN)/pytest --numprocesses $(WORKERS) --dist loadgroup --no-loadscope-reorder $(ARGS)

test-install: $(VENV)/.group-dev ## Install from a wheel and from git, and run the demo from each
	$(BIN)/pytest -m install tests/test_install.py $(ARGS)

test-upgrade: $(VENV)/.group-dev ## Upgrade from the release to this code, under traffic
	$(BIN)/pytest -m install tests/upgrade $(ARGS)

test-image: $(VENV)/.group-dev ## Build the image with buildah and run it; needs root
	$(BIN)/pytest -s tests/deploy/check_image.py $(ARGS)

faults: $(VENV)/.group-dev ## Inject 200 faults on three real brokers; ARGS='--seed 7 --count 500'
	$(BIN)/python -m tests.faults $(ARGS)

lint: $(VENV)/.group-dev $(VENV)/.group-benchmark $(VENV)/.group-docs ## Check style, types and the import layers
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/.group-dev ## Sort imports and format the code
	$(BIN)/ruff check --select I --fix
	$(BIN)/ruff format

broker: $(VENV)/.has-levbag ## Run Apache Kafka on 127.0.0.1:9092 until Ctrl-C
	$(BIN)/python -m tests.support.broker --port $(PORT)

jars: $(VENV)/.has-levbag ## Fetch the Java programs that the tests run
	$(BIN)/python -m tests.support.jars

programs: $(VENV)/.has-levbag ## Fetch the other programs that the tests run, from conda-forge
	$(BIN)/python -m tests.support.programs

docs: $(VENV)/.group-docs ## Build the manual into site/; a broken link fails it
	$(BIN)/mkdocs build --strict

reference: $(VENV)/.has-levbag ## Regenerate the reference of settings, commands and metrics
	$(BIN)/python -m docgen

schema: $(VENV)/.has-levbag ## Regenerate the chart's values schema from the config model
	$(BIN)/python -m deploy.values_schema

names: schema reference ## Add new commands, settings, metrics and the like to the list of public names
	$(BIN)/python -m tests.upgrade.public_names

proto: $(VENV)/.group-dev ## Compile the predictions' .proto file to its descriptor
	cd daemon/levbag/codecs/schemas && $(abspath $(BIN))/python -m grpc_tools.protoc \
		--proto_path=. --descriptor_set_out=prediction.binpb prediction.proto

dashboard: $(VENV)/.group-dev ## Regenerate the Grafana dashboard
	$(BIN)/python -m deploy.dashboard

benchmark: $(BENCHMARKS) ## Run every benchmark; benchmark-NAME runs benchmarks/NAME.py

$(BENCHMARKS): benchmark-%: $(VENV)/.group-benchmark
	$(BIN)/python -m benchmarks.$* $(ARGS)

# This must work while the lock disagrees with pyproject.toml, so it doesn't install levbag.
lock: | $(BIN)/python ## Bring the lock in line with pyproject.toml; ARGS=--upgrade renews it
	$(INSTALL) uv
	$(BIN)/uv pip compile pyproject.toml --quiet --universal --python-version 3.11 --all-extras \
		--group dev --group docs --group benchmark --group packaging \
		--custom-compile-command 'make lock' --output-file requirements.lock $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || { \
		echo "levbag needs Python 3.11 or newer. Name one, as in: make PYTHON=python3.12 demo" >&2; \
		exit 1; }
	$(PYTHON) -m venv $(VENV) || { rm -f $@; exit 1; }

# pip comes first, because the one that Python ships may not know dependency groups.
$(VENV)/.has-levbag: pyproject.toml requirements.lock | $(BIN)/python
	$(INSTALL) pip
	$(INSTALL) --editable .
	@touch $@

$(VENV)/.group-%: $(VENV)/.has-levbag
	$(INSTALL) --group $*
	@touch $@
