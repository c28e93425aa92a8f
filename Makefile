PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
PEERS := .venv-peers

# Without cached bytecode, each command that a test starts would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-real lint fmt docs check bench

demo: $(VENV)/.core
	$(BIN)/failrate demo agent

test: $(VENV)/.dev
	$(BIN)/pytest -q -n auto --dist worksteal

test-real: $(VENV)/.dev
	$(BIN)/pip install -q -r examples/frameworks/requirements.txt
	if command -v npm >/dev/null; then \
	    npm install --silent --no-package-lock --no-audit --no-fund --prefix examples/frameworks; \
	fi
	$(BIN)/pytest -q -m real

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python docs/generate.py --check

docs: $(VENV)/.dev
	$(BIN)/python docs/generate.py

fmt: $(VENV)/.dev
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

check: lint test

bench: $(VENV)/.core $(PEERS)/.peers
	$(BIN)/python benchmarks/peers/bench.py $(PEERS)/bin/python $(BENCH)

$(VENV)/.core: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -e .
	touch $@

$(VENV)/.dev: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -e '.[dev]'
	touch $(VENV)/.core $@

$(PEERS)/.peers: benchmarks/peers/requirements.txt | $(VENV)/.core
	test -x $(PEERS)/bin/pip || $(BIN)/python -m venv $(PEERS)
	$(PEERS)/bin/pip install -q -r $<
	touch $@
