PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --python $(BIN)/python --editable
# XGBoost on macOS needs an OpenMP library, and torch ships one. Linux ignores the variable.
OPENMP := DYLD_FALLBACK_LIBRARY_PATH="$$(echo .venv/lib/python*/site-packages/torch/lib)"
BENCH := $(BIN)/python -m benchmarks
PYTEST := $(OPENMP) OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

.PHONY: demo test test-services lint chaos bench bench-gpu starter

demo: .venv/plain
	$(BIN)/hatesift demo

test: .venv/installed
	$(PYTEST)

# Needs Java 17, Maven, Redis, PostgreSQL, Chromium, promtool, Docker Compose, and kustomize or kubectl: see .ci/run.
test-services: .venv/installed .services/kafka
	$(PYTEST) -m services

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Three brokers, Redis and PostgreSQL under every fault, with 200,000 posts. Its short form is among the services' tests.
chaos: .venv/installed .services/kafka
	$(OPENMP) $(BIN)/pytest -m services --long-chaos --capture=no tests/services/test_chaos.py

# make bench DATA=folder, laid out as docs/starter.md says, or POSTS=file. Needs Java 17, Maven and Redis.
# `python -m benchmarks --help` lists these parts and the others.
POSTS ?= $(DATA)/real_feed/real_feed.csv.gz
HARD_POSTS ?= $(if $(DATA),$(DATA)/davidson2017/labeled_data.csv.gz)
bench: .venv/installed .services/kafka .services/quix/installed
	$(BENCH) peers "$(POSTS)" $(if $(HARD_POSTS),"$(HARD_POSTS)")
	for part in run worker api transport host gpu; do $(BENCH) $$part "$(POSTS)" || exit; done

# The CUDA path alone, which needs no server.
bench-gpu: .venv/installed
	$(BENCH) host "$(POSTS)"
	$(BENCH) gpu "$(POSTS)"

# make starter DATA=folder, laid out as docs/starter.md says
starter: .venv/installed
	$(OPENMP) $(BIN)/python -m hatesift_offline.starter "$(DATA)"

# The plain package, which has all that scores, streams and moderates on a CPU.
.venv/plain: pyproject.toml | $(BIN)/uv
	$(INSTALL) .
	touch $@

# Every extra, and the tests' tools.
.venv/installed: pyproject.toml | $(BIN)/uv
	$(INSTALL) '.[dev]' --compile-bytecode
	touch .venv/plain $@

# uv, since pip searches the test tools' versions for minutes and then gives up. For a mirror, set UV_DEFAULT_INDEX.
$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit("Hatesift needs Python 3.11 or later: make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

.services/kafka: tests/services/pom.xml
	rm -rf $@ $@.partial
	mvn --batch-mode --quiet --file $< dependency:copy-dependencies -DoutputDirectory="$(CURDIR)/$@.partial"
	mv $@.partial $@

.services/quix/installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install quixstreams==3.28.1
	touch $@
