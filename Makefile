BIN := .venv/bin
DEV := .venv/installed-dev
PYTHON_VERSION := $(shell cat .python-version)
# uv finds that Python or downloads it. Where uv is missing, any python3 installs it into .uv.
UV := $(or $(shell command -v uv),.uv/bin/uv)
export NO_GCE_CHECK := true
export AWS_EC2_METADATA_DISABLED := true
# The dev environment is installed uncompiled, so each new process would compile Beam and PyTorch again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo demo-train test lint reference kernels bench clean

demo: .venv/installed
	$(BIN)/c4forge sample .demo/crawl
	$(BIN)/c4forge build .demo/crawl --output .demo/corpus --overwrite
	$(BIN)/c4forge show .demo/corpus

demo-train: demo .venv/installed-train
	rm -rf .demo/spiece.model .demo/run
	$(BIN)/c4forge-t5 vocab .demo/corpus --size 1000 --output .demo/spiece.model
	$(BIN)/c4forge-t5 pretrain .demo/corpus --size tiny --vocab .demo/spiece.model --output .demo/run \
		--steps 900 --batch-size 16 --input-length 32 --mean-span 2 --validate-every 150
	@echo "On two dozen pages the model soon overfits, and its spans are rough guesses."
	$(BIN)/c4forge-t5 generate .demo/run --fill \
		"Feed it equal weights of <extra_id_0> once a day, and within a week it should double in <extra_id_1>" \
		"Tides are the regular rise and <extra_id_0> of the sea, caused by the gravity of the Moon and the <extra_id_1>" \
		"Pull out the tube, pump a little <extra_id_0> into it, and listen for the <extra_id_1>"

test: $(DEV)
	$(MAKE) --jobs 2 lint kernels
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder $(PYTEST)

lint: $(DEV)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-logo --no-cache
	$(BIN)/mypy --strict pipelines model tools dataflow_configs
	$(BIN)/python -m tools.make_reference --check

# Writes docs/reference/steps.md and commands.md from the code.
reference: $(DEV)
	$(BIN)/python -m tools.make_reference

# Compiles them once, for all the tests.
kernels: .venv/installed
	$(BIN)/python -m c4forge.pipelines.build.in_process

# For example: make bench ARGS="crawl/*.gz --tfds-python tfds-env/bin/python"
bench: $(DEV) kernels
	$(BIN)/python benchmarks/table.py $(ARGS)
	$(BIN)/python benchmarks/scaling.py
	$(BIN)/python benchmarks/worst_cases.py
	$(BIN)/python benchmarks/many_duplicates.py
	$(BIN)/python benchmarks/kills.py
	$(BIN)/python benchmarks/fuzz.py

clean:
	rm -rf .venv .uv .demo build dist *.egg-info

# From the root folder, since a version manager would obey .python-version here, and may not have that Python.
.uv/bin/uv:
	@cd / && python3 -m venv "$(CURDIR)/.uv" && "$(CURDIR)/.uv/bin/pip" install --quiet uv || { \
		echo "c4forge needs uv, and python3 could not install it. See https://docs.astral.sh/uv/." >&2; exit 1; }

# An environment of another Python is replaced.
.venv/python-$(PYTHON_VERSION): | $(UV)
	@$(UV) venv --quiet --clear --python $(PYTHON_VERSION) .venv || { \
		echo "c4forge needs Python $(PYTHON_VERSION), which uv could neither find nor download." \
			"Install it, and run make again." >&2; exit 1; }
	@touch $@

INSTALL := $(UV) pip install --quiet --python $(BIN)/python --editable
PROJECT := pyproject.toml setup.py .venv/python-$(PYTHON_VERSION)

.venv/installed: $(PROJECT)
	$(INSTALL) .
	@touch $@

.venv/installed-train: $(PROJECT)
	$(INSTALL) '.[train]'
	@touch $@

.venv/installed-dev: $(PROJECT)
	$(INSTALL) '.[dev]'
	@touch $@ .venv/installed .venv/installed-train
