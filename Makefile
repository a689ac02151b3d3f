# Each target sets up a virtual environment first, so Python 3.11+ and make are all that it needs.
PYTHON ?= python3
VENV ?= .venv
LOWEST = .venv-lowest
BIN = $(VENV)/bin
# Tests run side by side, so each keeps to one BLAS thread.
PYTEST = OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q -n 2 --dist worksteal

.PHONY: demo test test-libraries test-slow test-bounds test-lowest lint notebooks

demo: $(VENV)/installed
	$(BIN)/bayesmix fit bayesmix/datasets/crabs.csv --exclude label --seed 1 --report crabs.html

test: $(VENV)/installed-test
	$(PYTEST) -m "not slow" $(addprefix --ignore=,$(WITHOUT))

# For a second set of libraries: without the long runs that check only the sampler's own numbers.
test-libraries:
	$(MAKE) test WITHOUT="$(addprefix tests/,test_cases.py gibbs/test_geweke.py gibbs/test_enumeration.py gibbs/test_regroup.py)"

test-slow: $(VENV)/installed-test
	$(PYTEST) -m slow

# Compiled code checks no index unless asked to.
test-bounds: $(VENV)/installed-test
	NUMBA_BOUNDSCHECK=1 $(PYTEST) -m "not slow" tests/compiled tests/gibbs/test_row*.py

# The oldest versions that pyproject.toml allows. They have wheels for Python 3.11.
test-lowest: $(VENV)/installed-dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct --editable ".[test]"
	touch $(LOWEST)/installed-test
	$(MAKE) VENV=$(LOWEST) test-libraries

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
