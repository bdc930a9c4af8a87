PYTHON ?= python$(shell cat .python-version)
# KServe, MLServer and PyTriton do not run on that one.
PEER_PYTHON ?= python3.11
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
LOWEST_TESTS ?= $(addprefix tests/,api/test_client.py console/test_loadtest.py \
	console/test_outputs.py data/test_report_files.py manual/test_package.py \
	radio reports/standard serving/test_operation.py serving/test_rest.py \
	serving/test_rest_reports.py serving/test_v2.py)

.PHONY: demo test lint wheels lowest callers examples bench results

demo: .venv/base
	$(BIN)/semcsi demo

# The schemes are compiled first, or each worker would do that.
test: lint
	$(BIN)/python -m semcsi.serving.warmup
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# The base install resolves to wheels alone on every supported system.
wheels: .venv/dev
	$(BIN)/python .ci/wheels.py

# The tests that need no training stack, on the oldest version of each declared dependency.
lowest: .venv/dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv-lowest
	$(BIN)/uv pip install --quiet --python .venv-lowest \
		httpx hypothesis pytest pyyaml schemathesis "tritonclient[http]"
	$(BIN)/uv pip install --quiet --python .venv-lowest --upgrade --resolution lowest-direct \
		--only-binary :all: --editable ".[matlab,plot]"
	.venv-lowest/bin/pytest $(LOWEST_TESTS)

# KServe's and MLServer's own clients call the services. Needs curl and a JDK too.
callers: .venv/dev .venv-kserve/ready .venv-mlserver/ready
	CI=true $(BIN)/pytest -v tests/serving/test_callers.py

# Needs curl, octave, g++ and libcurl's headers.
examples: .venv/dev
	CI=true $(BIN)/pytest -v tests/manual/test_examples.py

# Needs Linux, wrk and two idle cores.
bench: .venv/dev .venv-mlserver/ready .venv-mosec/ready .venv-triton/ready
	$(BIN)/python -m benchmarks.speed.peers
	$(BIN)/python -m benchmarks.speed.reports
	$(BIN)/python -m benchmarks.speed.interfaces
	$(BIN)/python -m benchmarks.speed.stress
	$(BIN)/python -m benchmarks.speed.shortcuts
	$(BIN)/python -m benchmarks.tables

# SCENARIOS is a folder of DeepMIMO scenarios; see docs/results.md.
results: .venv/dev
	$(BIN)/python -m benchmarks.quality.bundles $(SCENARIOS)
	$(BIN)/python -m benchmarks.quality.reports $(SCENARIOS) ""
	$(BIN)/python -m benchmarks.quality.channel $(SCENARIOS) ""
	$(BIN)/python -m benchmarks.tables

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/base: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

.venv/dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable ".[dev]"
	$(INSTALL) --no-deps deepmimo
	touch $@

# Other projects' servers and clients, each in an environment of its own.
.venv-mosec/ready: PEER_PYTHON = $(PYTHON)
.venv-%/ready: benchmarks/speed/%-requirements.txt
	$(PEER_PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --upgrade pip
	$(@D)/bin/python -m pip install --quiet --requirement $<
	touch $@
