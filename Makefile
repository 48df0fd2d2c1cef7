PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: demo models test test-cloners test-published lint schemas constraints

demo: $(INSTALLED)
	$(BIN)/voxveil demo

models: $(INSTALLED)
	$(BIN)/voxveil models download --models compact

test: models
	tests/offline $(BIN)/pytest --numprocesses 2 --dist loadgroup --no-loadscope-reorder $(ARGS)

test-cloners: $(INSTALLED)
	$(BIN)/pytest -m cloner_libraries

test-published: $(INSTALLED)
	$(BIN)/pytest -m published_weights

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

schemas: $(INSTALLED)
	rm -f schemas/*.json
	$(BIN)/python -m voxveil.schemas.export schemas

# Pins every package that an install needs. Present pins are kept, unless UPGRADE=1 is set.
constraints:
	$(PYTHON) infra/write_constraints.py $(if $(UPGRADE),--upgrade)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet $(PIP_OPTIONS) --constraint constraints.txt --editable '.[dev]'
	touch $@
