PYTHON ?= python3
BIN := .venv/bin
export NO_GCE_CHECK := true
export AWS_EC2_METADATA_DISABLED := true

.PHONY: demo test bench clean

demo: .venv/installed
	$(BIN)/c4forge sample .demo/crawl
	$(BIN)/c4forge build .demo/crawl --output .demo/corpus --overwrite
	@$(BIN)/python examples/first_documents.py .demo/corpus

test: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict pipelines tools benchmarks examples dataflow_configs
	$(BIN)/pytest $(PYTEST)

# For example: make bench ARGS="crawl/*.gz --peer 'python peer.py {inputs} --output {output}'"
bench: .venv/installed-dev
	$(BIN)/python benchmarks/speed.py $(ARGS)
	$(BIN)/python benchmarks/scaling.py

clean:
	rm -rf .venv .demo build dist *.egg-info

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml setup.py | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/installed-dev: pyproject.toml setup.py | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@ .venv/installed
