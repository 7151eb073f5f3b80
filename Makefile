INPUT ?= examples/sample.jsonl
OUT ?= out
SHARED ?= ../shared/data
BIN := .venv/bin
EXTRAS := .venv/dev .venv/train .venv/transformer .venv/cluster .venv/bench
export INPUT OUT FORUM PYTHON TORCH

.PHONY: tag test lint bench reproduce default-model .venv/base $(EXTRAS)
.NOTPARALLEL:

tag: .venv/base
	$(BIN)/dar tag "$$INPUT" --out "$$OUT" $${FORUM:+--forum "$$FORUM"} $(ARGS)

test: .venv/dev .venv/minilm java
	$(BIN)/pytest -q $(ARGS)

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/bench java
	$(BIN)/python -m benchmarks $(ARGS)

reproduce: .venv/train
	$(BIN)/python -m benchmarks.papers.reproduce $(ARGS)

ACTS := $(SHARED)/forum-acts
GLOVE := glove=$(SHARED)/glove/glove.6B.50d.top100k.txt.gz

TEACHER ?= conf/teacher.yaml

build/teacher/model.json: | .venv/train .venv/transformer
	mkdir -p build/labelled && cp -fp $(ACTS)/train* $(ACTS)/dev* $(ACTS)/thread-states* build/labelled
	$(BIN)/dar train --config $(TEACHER) --data build/labelled --out $(@D) $(GLOVE)

build/student/model.json: build/teacher/model.json conf/default.yaml | .venv/train .venv/transformer
	$(BIN)/dar train --config conf/default.yaml --data $(ACTS) --out $(@D) $(GLOVE) \
		'teachers=[build/teacher]' report_on=$(ACTS) $(ARGS)

default-model: build/student/model.json
	cp build/student/*.* darlib/default_model

# Fetched here so that the tests need no network. Without it, one test is skipped.
.venv/minilm: | .venv/dev
	-$(BIN)/hf download --quiet sentence-transformers/all-MiniLM-L6-v2 \
		config.json model.safetensors tokenizer.json tokenizer_config.json vocab.txt && touch $@

.venv/base:
	@infra/venv

$(EXTRAS):
	@infra/venv $(@F)

include cluster.mk
