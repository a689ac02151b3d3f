# Each target sets up a virtual environment first, so Python 3.11+ and make are all that it needs.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
# Tests run side by side, so each keeps to one BLAS thread.
PYTEST = OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q -n 2 --dist worksteal

.PHONY: demo test test-slow lint notebooks

demo: $(VENV)/installed
	$(BIN)/bayesmix fit bayesmix/datasets/crabs.csv --exclude label --seed 1 --report crabs.html

test: $(VENV)/installed-test
	$(PYTEST) -m "not slow"

test-slow: $(VENV)/installed-test
	$(PYTEST) -m slow

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Runs every notebook. Add KEEP=--inplace to store the new outputs.
notebooks: $(VENV)/installed-dev
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/jupyter execute $(KEEP) notebooks/*.ipynb

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
