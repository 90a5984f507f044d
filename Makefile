# Every target does its own set-up, into .venv.
PYTHON ?= $(shell for python in python3 python3.13 python3.12 python3.14; do \
	$$python -c 'import sys; sys.exit(sys.version_info < (3, 12))' 2>/dev/null && echo $$python && break; done)
CONDA ?= $(shell command -v micromamba || command -v mamba || command -v conda)
BIN := .venv/bin
READY := .venv/ready

.PHONY: demo test lint calibrate bench install-check

demo: $(READY)
	$(BIN)/tailwright demo --out demo

test: $(READY)
	$(BIN)/pytest -q -n 2 --dist loadfile

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

calibrate: $(READY)
	$(BIN)/python -m benchmarks.growth_coverage
	$(BIN)/python -m benchmarks.growth_agreement
	$(BIN)/python -m benchmarks.proportion_files
	$(BIN)/python -m benchmarks.proportion_coverage
	$(BIN)/python -m benchmarks.criteria_choice
	$(BIN)/python -m benchmarks.residual_calibration

bench: $(READY) .peers/r .peers/bambi
	$(BIN)/pip install -q -c constraints.txt cmdstanpy
	$(CONDA) run -p $(CURDIR)/.peers/r $(BIN)/python -m benchmarks.growth_speed
	$(CONDA) run -p $(CURDIR)/.peers/r $(BIN)/python -m benchmarks.proportion_speed
	$(BIN)/python -m benchmarks.criteria_choice speed
	$(CONDA) run -p $(CURDIR)/.peers/r $(BIN)/python -m benchmarks.residual_speed

install-check: $(READY)
	.ci/install-check

$(READY): pyproject.toml constraints.txt
	@test -n "$(PYTHON)" || { echo "Tailwright needs Python 3.12 or later. Install it from python.org or with" \
		"'pyenv install 3.13', or name one: make PYTHON=/path/to/python3.13"; exit 1; }
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c constraints.txt -e '.[dev]'
	touch $@

.peers/r:
	@test -n "$(CONDA)" || { echo "The benchmarks install their peers with micromamba, mamba or conda."; exit 1; }
	$(CONDA) create -q -y -p $(CURDIR)/$@ -c conda-forge cmdstan r-base=4.4 r-brms r-cmdstanr r-dharma

.peers/bambi:
	$(PYTHON) -m venv $@
	$@/bin/pip install -q -c constraints.txt bambi nutpie
