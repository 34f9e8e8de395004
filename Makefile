PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c requirements/pins.txt

.PHONY: demo test check bench benchmark-tools

demo: $(VENV)/.demo
	$(BIN)/driftrec demo --report demo-report.html

test: $(VENV)/.dev
	$(BIN)/pytest -n auto --maxprocesses 4

check: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: benchmark-tools
	@$(BIN)/python -m benchmarks.suite $(ARGS)

benchmark-tools: $(VENV)/.peers

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.demo: pyproject.toml requirements/pins.txt | $(BIN)/python
	$(INSTALL) -e '.[demo]'
	touch $@

$(VENV)/.dev: pyproject.toml requirements/pins.txt requirements/dev.txt | $(BIN)/python
	$(INSTALL) -e '.[cluster,demo,serve,torch]' -r requirements/dev.txt
	touch $@

$(VENV)/.peers: requirements/benchmarks.txt $(VENV)/.dev
	$(INSTALL) -r requirements/benchmarks.txt
	touch $@
