PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.PHONY: translate test lint

translate: $(VENV)/.core
	$(BIN)/seqkit fit recipes/translate.yaml

test: $(VENV)/.all
	$(BIN)/pytest -n 2

lint: $(VENV)/.all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

$(VENV)/.core: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -c constraints.txt -e .
	touch $@

$(VENV)/.all: $(VENV)/.core
	$(BIN)/pip install -c constraints.txt -e ".[all,dev]"
	touch $@
