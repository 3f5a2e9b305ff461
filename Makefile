PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
DATA ?= $(error Give the Multi30k folder as DATA=FOLDER)

.PHONY: translate test lint docs benchmark gpu-check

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

# DATA is the Multi30k folder. ARGS go to benchmarks/reference.py, as in ARGS="--model RUN --eole PROGRAM".
benchmark: $(VENV)/.all
	$(BIN)/python benchmarks/reference.py $(DATA) $(ARGS)
	$(BIN)/python benchmarks/to_bleu.py $(DATA) --threads 1
	OMP_NUM_THREADS=1 $(BIN)/python benchmarks/layers.py
	$(BIN)/python benchmarks/wide.py
	$(BIN)/python benchmarks/scale.py

# It uses the Python that is active, whose torch must see a GPU. Each part has its share of eight minutes.
gpu-check:
	$(PYTHON) -c "import torch; assert torch.cuda.is_available(), 'PyTorch sees no CUDA device'"
	status=0; \
	timeout 170 $(PYTHON) -m pytest -m gpu -q -n 4 || status=1; \
	timeout 190 $(PYTHON) benchmarks/reference.py $(DATA) --repeats 1 || status=1; \
	timeout 80 $(PYTHON) benchmarks/to_bleu.py $(DATA) || status=1; \
	timeout 25 $(PYTHON) benchmarks/layers.py || status=1; \
	exit $$status

$(VENV)/.core: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -c constraints.txt -e .
	touch $@

$(VENV)/.all: $(VENV)/.core
	$(BIN)/pip install -c constraints.txt -e ".[all,dev]"
	touch $@
