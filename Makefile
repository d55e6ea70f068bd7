PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-quick lint docs bench gpu-check reference wheel-check install

demo: install
	$(BIN)/mieeg-bench demo

# One thread each, or the two test processes fight over the cores.
test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile

test-quick: install
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile -m "not slow"

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# Builds the manual into site/. Ruff, found on the PATH, lays out the API's signatures.
docs: install
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/mkdocs build --strict

# PARTS names some modules of benchmarks/, and by default all run.
bench: install
	$(BIN)/uv pip install --quiet --python $(BIN)/python --constraint constraints.txt --editable ".[bench]"
	$(BIN)/python -m benchmarks $(PARTS)

# Installs nothing, so that it runs with a GPU machine's own PyTorch.
# benchmarks/gpu_check.py lists the libraries that it needs, and ARGS=--help its options.
gpu-check:
	$(or $(wildcard $(BIN)/python),$(PYTHON)) -m benchmarks.gpu_check $(ARGS)

# BCI_2B holds the copy of BCI IV 2b, and DATA is MNE's data folder, by default your own.
# FULL=1 trains with the papers' budgets.
reference: install
	$(BIN)/python -m reports.rebuild "$(or $(BCI_2B),$(error Name the folder of BCI IV 2b as BCI_2B))" $(if $(DATA),--data-dir "$(DATA)") $(if $(FULL),--full)

# Installs the built wheel twice, with the newest and with the lowest libraries that it allows.
wheel-check: $(BIN)/uv
	.ci/wheel-check/run $(BIN)

install: .venv/installed

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --constraint constraints.txt --editable ".[dev]"
	touch $@
