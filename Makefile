PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
SECONDS ?= 120

.PHONY: demo test test-mariadb test-slow test-matrix test-cluster test-lowest fuzz lint bench

demo: $(VENV)/.with-base
	$(BIN)/lifekit demo

test: $(VENV)/.with-test
	$(BIN)/pytest -n 2

test-mariadb: $(VENV)/.with-test
	$(BIN)/pytest -n 2 -m "mariadb and not slow"

test-slow: $(VENV)/.with-test
	$(BIN)/pytest -n 2 -m slow

test-cluster: $(VENV)/.with-test
	$(BIN)/pytest -m cluster

test-matrix: $(VENV)/.with-test
	$(BIN)/python -m tests.matrix

# An environment of its own, with the oldest version that pyproject.toml allows of each package.
test-lowest: $(VENV)/.with-lowest
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(VENV)/lowest
	$(BIN)/uv pip install --quiet --python $(VENV)/lowest --resolution lowest-direct --editable ".[test]"
	$(VENV)/lowest/bin/pytest -n 2

fuzz: $(VENV)/.with-fuzz
	$(BIN)/python -m tests.fuzz patterns $(SECONDS)
	$(BIN)/python -m tests.fuzz sql $(SECONDS)

lint: $(VENV)/.with-lint $(VENV)/.with-bench
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(VENV)/.with-bench
	$(BIN)/python -m benchmarks $(ONLY)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "lifekit needs Python 3.11 or newer: run make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

# One stamp for each optional group of dependencies.
$(VENV)/.with-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".$(if $(filter base,$*),,[$*])"
	@touch $@
