PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench reference install

demo: install
	$(BIN)/mieeg-bench demo

# One thread each, or the two test processes fight over the cores.
test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install
	$(BIN)/uv pip install --quiet --python $(BIN)/python --constraint constraints.txt --editable ".[bench]"
	$(BIN)/python -m benchmarks

# DATA is MNE's data folder, by default your own. FULL=1 trains with the papers' budgets.
reference: install
	$(BIN)/python -m reports.rebuild $(if $(DATA),--data-dir "$(DATA)") $(if $(FULL),--full)

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/uv || ($(PYTHON) -m venv .venv && $(BIN)/python -m pip install --quiet uv)
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --constraint constraints.txt --editable ".[dev]"
	touch $@
