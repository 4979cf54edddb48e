PYTHON ?= python3
BIN := .venv/bin
# XGBoost on macOS needs an OpenMP library, and torch ships one. Linux ignores the variable.
OPENMP := DYLD_FALLBACK_LIBRARY_PATH="$$(echo .venv/lib/python*/site-packages/torch/lib)"

.PHONY: demo test test-services lint bench starter

demo: .venv/installed
	$(BIN)/hatesift demo

test: .venv/installed
	$(OPENMP) $(BIN)/pytest

# Needs Java 17, Maven and redis-server.
test-services: .venv/installed .services/kafka
	$(OPENMP) $(BIN)/pytest -m services

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# make bench POSTS=tweets.csv
bench: .venv/installed
	$(BIN)/python benchmarks/throughput.py "$(POSTS)"

# make starter DATA=folder, laid out as docs/starter.md says
starter: .venv/installed
	$(OPENMP) $(BIN)/python -m hatesift_offline.starter "$(DATA)"

.venv/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit("Hatesift needs Python 3.11 or later: make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --editable '.[dev]'
	touch $@

.services/kafka: tests/services/pom.xml
	rm -rf $@ $@.partial
	mvn --batch-mode --quiet --file $< dependency:copy-dependencies -DoutputDirectory="$(CURDIR)/$@.partial"
	mv $@.partial $@
