PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python
# Most of the tests' time is compilation, which keeps only one core busy.
PYTEST := $(BIN)/python -m pytest --numprocesses=2 --dist=loadfile --no-loadscope-reorder

OLD_PYTHON := "kgplm-jax needs Python 3.11 or later, and $(PYTHON) is %d.%d. Run, for example: \
make demo PYTHON=python3.12" % sys.version_info[:2]

# An environment whose Python is too old, or gone, is made again.
ifneq ($(wildcard .venv/pyvenv.cfg),)
ifneq ($(shell $(BIN)/python -c 'import sys; print(sys.version_info >= (3, 11))' 2>/dev/null),True)
$(shell rm -rf .venv)
endif
endif

.PHONY: setup demo test test-quick lint

setup: .venv/.test-tools .venv/transformers4
ifeq ($(shell uname),Linux)
setup: .venv/cuda
endif

demo: .venv/.installed
	$(BIN)/kgplm demo --workdir runs/demo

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

# uv installs in seconds what takes pip minutes.
$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and $(OLD_PYTHON))'
	$(PYTHON) -m venv --clear .venv
	$(BIN)/python -m pip install --quiet uv

.venv/.installed: pyproject.toml | $(BIN)/uv
	$(INSTALL) --editable .
	touch $@

# pip installs PyTorch, since a machine's pip settings may point to a smaller CPU build.
.venv/.torch: pyproject.toml | $(BIN)/uv
	$(BIN)/python -m pip install --quiet --no-deps $$(grep -o 'torch==[0-9.]*' pyproject.toml)
	touch $@

.venv/.test-tools: .venv/.installed .venv/.torch
	$(INSTALL) --editable ".[test]"
	touch $@

# The older version in which exports must load too.
.venv/transformers4: | $(BIN)/uv
	$(INSTALL) --no-deps --target $@.partial "transformers==4.57.*" "huggingface-hub<1" "tokenizers==0.22.*"
	mv $@.partial $@

# Only the compiler, for the test of `plan --gpu`: 0.7 GB, where the whole `cuda` extra has 4.
# In a folder of its own, since JAX warns of a plugin that finds no GPU.
.venv/cuda: .venv/.installed
	rm -rf $@ $@.partial
	version=$$($(BIN)/python -c 'import jaxlib; print(jaxlib.__version__)') && \
		$(INSTALL) --no-deps --target $@.partial \
		jax-cuda13-plugin==$$version jax-cuda13-pjrt==$$version \
		"nvidia-cuda-nvcc<14" "nvidia-cuda-runtime<14" "nvidia-nvvm<14"
	mv $@.partial $@
