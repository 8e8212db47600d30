# `make cases` runs the cases and `make test` our own tests. ARGS goes to pytest.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: cases test lint benchmarks

cases: .venv/ready
	$(BIN)/pytest cases/ $(ARGS)

# The tests start hundreds of Pythons. Each would compile our modules anew, and set a thread spinning on each core.
test: .venv/ready
	PYTHONDONTWRITEBYTECODE= OMP_NUM_THREADS=1 $(BIN)/pytest tests/ -n auto --maxprocesses 8 $(ARGS)

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: .venv/ready
	$(BIN)/pip install --quiet --editable '.[benchmarks]'
	$(BIN)/python -m benchmarks $(ARGS)

.venv/ready: pyproject.toml scripts/install_cuda.py
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[test,lint]'
	$(BIN)/python scripts/install_cuda.py
	touch $@
