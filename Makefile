PYTHON ?= python3
BIN := .venv/bin
# The release that the tests run on. Installed first, so that a CPU build at hand is preferred.
TORCH := torch==2.13.0

.PHONY: install demo test lint bench

install: .venv/.installed

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --upgrade pip
	$(BIN)/pip install --quiet $(TORCH)
	$(BIN)/pip install --quiet --editable . --group dev
	touch $@

demo: install
	$(BIN)/precontext demo

test: install
	$(BIN)/pytest -q

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict precontext
	$(BIN)/lint-imports

.peers/.installed: benchmarks/peers/requirements.txt
	$(PYTHON) -m venv .peers
	.peers/bin/pip install --quiet $(TORCH)
	.peers/bin/pip install --quiet --requirement $<
	touch $@

bench: install .peers/.installed
	$(if $(DATA),,$(error Name the data folder: make bench DATA=path))
	$(BIN)/python -m benchmarks.speed $(DATA) --peer-python .peers/bin/python $(ARGS)
