PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
INSTALL = $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
# Bytecode is written first, since many tests start the command afresh. The workers fill the cores,
# so BLAS gets one thread each.
PYTEST = $(BIN)/python -m compileall -q src && OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 \
	$(BIN)/pytest --numprocesses auto

.PHONY: all test test-data test-slow test-slurm lint benchmark clean

all: $(VENV)/.run
	$(BIN)/snakemake --cores all
	@$(BIN)/python -c 'import yaml; config = yaml.safe_load(open("config/config.yaml")); \
	print("Open", config.get("results", "results") + "/index.html for every figure and verdict.")'

# One worker takes a whole file, so that the runs which its tests share are made once.
test: $(VENV)/.test
	$(PYTEST) --dist loadfile

# Against public data, in the folder that OCCAMFLOW_DATA names.
test-data: $(VENV)/.test
	$(PYTEST) -m public_data

# Statistical checks, and installs outside the checkout.
test-slow: $(VENV)/.test
	$(PYTEST) -m "slow and not public_data"

# A sweep on a two-node Slurm on this machine. Needs root, and the packages that .ci/run installs.
test-slurm: $(VENV)/.test
	PATH="$(abspath $(BIN)):$$PATH" .ci/slurm

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/snakemake --lint

benchmark: $(VENV)/.benchmark
	$(BIN)/python -m benchmarks.order_scan
	$(BIN)/python -m benchmarks.evidence
	$(BIN)/python -m benchmarks.experiments
	$(BIN)/python -m benchmarks.equations
	$(BIN)/python -m benchmarks.correlated
	$(BIN)/python -m benchmarks.groups
	$(BIN)/python -m benchmarks.calls
	$(BIN)/python -m benchmarks.subsets
	$(BIN)/python -m benchmarks.entropy
	$(BIN)/python -m benchmarks.sweep
	$(BIN)/python -m benchmarks.libraries_inference
	$(BIN)/python -m benchmarks.libraries_report
	$(BIN)/python -m benchmarks.libraries_yaml
	$(BIN)/python -m benchmarks.features
	$(BIN)/python -m benchmarks.papers

clean:
	rm -rf $(VENV) .snakemake

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.run: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

$(VENV)/.test $(VENV)/.lint $(VENV)/.benchmark: $(VENV)/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[$*]"
	touch $@
