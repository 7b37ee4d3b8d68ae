# Needs only Python 3.11+ and make. Each target first installs what it needs into .venv.
# Pass options on with ARGS, as in: make test ARGS="-k kafka"

PYTHON ?= $(shell for name in python3 python3.13 python3.12 python3.11; do \
	$$name -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$name && break; done)
BIN := .venv/bin

.PHONY: help demo test test-cluster chaos bench quality kafka lint kernels

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-13s %s\n", $$1, $$2 }' Makefile

demo: .venv/has-base ## Run the service on generated events, with its dashboard
	$(BIN)/slopestream demo $(ARGS)

test: kernels ## Run the tests, which start their own Redis and Kafka
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder $(ARGS)

test-cluster: ## Run the same tests on a Redis Cluster
	SLOPESTREAM_TEST_CLUSTER=1 $(MAKE) test

chaos: kernels ## Send a million events through 100 faults, and check that nothing is lost
	$(BIN)/python -m tests.faults.chaos $(ARGS)

bench: .venv/has-bench ## Measure speed and memory beside other recommenders
	$(BIN)/python -m benchmarks $(ARGS)

quality: .venv/has-bench ## Compare the lists with other recommenders' on the data in SLOPESTREAM_TEST_DATA
	$(BIN)/python -m benchmarks.quality $(SLOPESTREAM_TEST_DATA) $(ARGS)

kafka: .venv/has-dev ## Run Apache Kafka on 127.0.0.1:9092 (needs Java 17+ and Maven)
	$(BIN)/python -m scripts.kafka $(ARGS)

lint: .venv/has-dev ## Check style and types
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Compiled once here, so that the processes which the tests start only load them.
kernels: .venv/has-dev
	$(BIN)/python -m compileall -q recsys_core streams
	$(BIN)/python -c 'from recsys_core.recommender import warm_up; warm_up()'

$(BIN)/pip:
	$(if $(PYTHON),,$(error Found no Python 3.11 or newer. Name one with PYTHON=/path/to/python))
	$(PYTHON) -m venv .venv

.venv/has-base: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable .
	@touch $@

.venv/has-dev .venv/has-bench: .venv/has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable '.[$*]'
	@touch $@ .venv/has-base
