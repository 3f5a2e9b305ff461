PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.PHONY: translate test lint docs

translate: $(VENV)/.core
	$(BIN)/seqkit fit recipes/translate.yaml

test: $(VENV)/.all
	$(BIN)/pytest -n 2 --dist loadscope

lint: $(VENV)/.all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

docs: $(VENV)/.all
	$(BIN)/python -m seqkit.reference > docs/settings.md

$(VENV)/.core: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -c constraints.txt -e .
	touch $@

$(VENV)/.all: $(VENV)/.core
	$(BIN)/pip install -c constraints.txt -e ".[all,dev]"
	touch $@
