PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow lint

demo: .venv/.installed
	$(BIN)/forecast-gym demo

test: .venv/.installed-test
	$(BIN)/pytest -n auto -q -m "not slow"

test-slow: .venv/.installed-test
	$(BIN)/pytest -n auto -q -m slow

lint: .venv/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/zizmor --offline --quiet .github/workflows examples/bot/.github/workflows

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.installed-%: pyproject.toml | .venv/.installed
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
