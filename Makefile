PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
PEERS := .venv/installed-peers
# A file's tests share their sweeps, so they go to one worker. tests/conftest.py orders the files.
PYTEST := $(BIN)/pytest --dist loadfile --no-loadscope-reorder --durations 20

.PHONY: setup sweep ui test test-long test-cluster test-slow cluster-tools test-install lint schema bench bench-scale bench-data

setup: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "rbm-sweep needs Python 3.11 or later. Name one, as in: make PYTHON=python3.12 $(MAKECMDGOALS)")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --constraint constraints.txt --editable '.[dev]'
	touch $@

sweep: setup
	$(BIN)/rbm-sweep run digits

ui: setup
	$(BIN)/rbm-sweep ui

test: setup
	$(PYTEST) --numprocesses 2

test-long: setup
	$(OFFLINE) $(PYTEST) --numprocesses 2 tests/long/test_*.py

cluster-tools:
	tests/cluster/install.sh .venv/tools

test-cluster: setup cluster-tools
	$(OFFLINE) $(PYTEST) --numprocesses 2 tests/cluster/test_*.py

# The last two suites in one run. Their tests often wait, so it takes three to keep two cores busy.
test-slow: setup cluster-tools
	$(OFFLINE) $(PYTEST) --numprocesses 3 tests/cluster/test_*.py tests/long/test_*.py

test-install:
	PYTHON=$(PYTHON) tests/install.sh

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

schema: setup
	$(BIN)/python -m sweeps.config.json_schema > tune_configs/schema.json
	$(BIN)/python -m sweeps.config.key_tables docs/reference/config.md

$(PEERS): $(INSTALLED)
	$(BIN)/python -m pip install --constraint constraints.txt --editable '.[bench]'
	touch $@

# A miss stops nothing, and fails the whole at its end.
bench: $(PEERS)
	@missed=; \
	run() { echo; echo "benchmarks/$$1"; echo; name=$$1; shift; \
		$(OFFLINE) $(BIN)/python "benchmarks/$$name" "$$@" || missed="$$missed $$name"; }; \
	run epoch.py $(if $(DATA),"$(DATA)"); \
	run log_z.py $(if $(DATA),"$(DATA)"); \
	for name in limits start phases whole_sweep cores growth worker_memory; do run $$name.py; done; \
	test -z "$$missed" || { echo "Missed, not measured or failed in:$$missed"; exit 1; }

bench-scale: setup
	$(OFFLINE) $(BIN)/python benchmarks/sweep.py
	$(OFFLINE) $(BIN)/python benchmarks/slots.py
	$(OFFLINE) $(BIN)/python benchmarks/scale.py
	$(OFFLINE) $(BIN)/python benchmarks/report.py

bench-data: setup
	@test -d "$(DATA)" || { echo "Name the folder of public data, as in: make bench-data DATA=~/data"; exit 2; }
	$(BIN)/python benchmarks/watching.py "$(DATA)"
	$(BIN)/python benchmarks/stopping "$(DATA)"
	$(BIN)/python benchmarks/tracking.py "$(DATA)"
	$(BIN)/python benchmarks/reference.py "$(DATA)"
	$(BIN)/python benchmarks/density.py "$(DATA)"
	$(BIN)/python benchmarks/pairs.py "$(DATA)"
	$(BIN)/python benchmarks/stop_error.py "$(DATA)"
