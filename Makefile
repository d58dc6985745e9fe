PYTHON ?= python3
BIN := .venv/bin
# Most of the tests' time is compilation, which keeps only one core busy.
PYTEST := $(BIN)/python -m pytest --numprocesses=2 --dist=loadfile --no-loadscope-reorder

.PHONY: setup demo test test-quick lint

setup: .venv/.test-tools

demo: .venv/.installed
	$(BIN)/python -m kgplm_jax.demo --workdir runs/demo

test: setup
	$(PYTEST)

test-quick: setup
	$(PYTEST) -m "not slow"

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

requirements.txt: pyproject.toml | setup
	$(BIN)/python -m pip freeze --exclude-editable | grep == | $(BIN)/uv pip compile --quiet \
		pyproject.toml --constraints - --no-annotate --custom-compile-command "make $@" -o $@

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.test-tools: .venv/.installed
	$(BIN)/python -m pip install --quiet --editable ".[test]"
	touch $@
