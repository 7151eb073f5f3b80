PYTHON ?= python3
INPUT ?= examples/sample.jsonl
OUT ?= out
BIN := .venv/bin
export INPUT OUT FORUM

.PHONY: tag test lint

tag: .venv/base
	$(BIN)/dar tag $(INPUT) --out "$$OUT" $${FORUM:+--forum "$$FORUM"} $(ARGS)

test: .venv/dev
	$(BIN)/pytest -q $(ARGS)

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/base: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install -q -c constraints.txt -e .
	@touch $@

.venv/dev .venv/train .venv/cluster .venv/bench: .venv/base
	$(BIN)/pip install -q -c constraints.txt -e '.[$(@F)]'
	@touch $@
