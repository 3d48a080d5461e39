PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

.PHONY: report test lint lab gallery

report: $(READY)  ## Run the notebooks on the embedded sample, or on DATA=path
	$(BIN)/refusal-lab run $(DATA) --out report

test: $(READY)
	$(BIN)/pytest -n 2 --dist worksteal

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

lab: $(READY)  ## Containers often have no other user than root
	$(BIN)/jupyter lab --allow-root notebooks

gallery: $(READY)  ## Rebuild figures/ from the public data in REFUSAL_LAB_REFERENCE_DATA
	$(BIN)/python scripts/gallery.py

$(READY): pyproject.toml requirements.txt constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet $(INSTALL_FLAGS) --constraint constraints.txt --editable '.[dev]'
	@touch $@
