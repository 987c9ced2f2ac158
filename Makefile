PYTHON ?= python3
BIN := .venv/bin
VIDEOS ?=

.PHONY: demo test installs

demo: .venv/.installed
	$(BIN)/python tools/demo.py $(if $(VIDEOS),"$(VIDEOS)")

test: .venv/.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/win32
	$(BIN)/lint-imports
	$(BIN)/pytest

installs: .venv/.installed
	$(BIN)/python tools/check_install.py

.venv/.installed: pyproject.toml
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "shotseek needs Python 3.11 or later")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --editable '.[dev]'
	touch $@
