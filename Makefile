# Every target does its own set-up, into .venv.
PYTHON ?= $(shell for python in python3.14 python3; do \
	$$python -c 'import sys; sys.exit(sys.version_info[:2] != (3, 14))' 2>/dev/null && echo $$python && break; done)
CONDA ?= $(shell command -v micromamba || command -v mamba || command -v conda)
BIN := .venv/bin
READY := .venv/ready

STUDIES := growth_real growth_shapes growth_coverage growth_agreement growth_contrasts growth_conditions "plate_reading fit" river_coverage \
	proportion_files proportion_agreement proportion_coverage regression_oracles regression_agreement \
	regression_coverage criteria_choice residual_calibration sources_calibration \
	sources_daghestan redress_coverage "effects alarms" more_samples
BENCHMARKS := features first_answer home_made analysis_libraries formula_speed \
	growth_speed "growth_speed N2 T3" growth_report plate_reading river_speed proportion_speed regression_speed "criteria_choice speed" \
	marginal_speed residual_speed sources_speed sources_doubleml redress_speed batch_scale "effects speed"

.PHONY: demo test test-slow zoo lab notebooks docs lint calibrate studies bench install-check

demo: $(READY)
	$(BIN)/tailwright demo --out demo

test: $(READY)
	$(BIN)/pytest -q -n 2 --dist loadfile

test-slow: $(READY)
	$(BIN)/pytest -q -n 2 --dist loadfile -m "slow and not zoo"

zoo: $(READY)
	$(BIN)/pytest -q -n 2 --dist loadfile tests/zoo -m "" $(addprefix --model=,$(MODELS))

lab: $(READY)
	$(BIN)/jupyter lab --notebook-dir=. --ContentsManager.preferred_dir=notebooks

notebooks: $(READY)
	$(BIN)/python notebooks/run.py

docs: $(READY)
	rm -rf build/docs build/doctrees docs/reference
	$(BIN)/sphinx-build --fail-on-warning --quiet --doctree-dir build/doctrees docs build/docs

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

calibrate: $(READY)
	$(BIN)/python -m benchmarks.calibration

studies: $(READY)
	for study in $(STUDIES); do $(BIN)/python -m benchmarks.$$study || exit; done

bench: $(READY) .peers/r .peers/bambi .peers/doubleml
	$(BIN)/pip install -q -c constraints.txt cmdstanpy
	for study in $(BENCHMARKS); do $(CONDA) run -p $(CURDIR)/.peers/r $(BIN)/python -m benchmarks.$$study || exit; done

install-check: $(READY)
	.ci/install-check

$(READY): pyproject.toml constraints.txt
	@test -n "$(PYTHON)" || { echo "Tailwright needs Python 3.14. Install it from python.org or with" \
		"'pyenv install 3.14', or name one: make PYTHON=/path/to/python3.14"; exit 1; }
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install -q -c constraints.txt -e '.[dev]'
	touch $@

.peers/r:
	@test -n "$(CONDA)" || { echo "The benchmarks install their peers with micromamba, mamba or conda."; exit 1; }
	$(CONDA) create -q -y -p $(CURDIR)/$@ -c conda-forge cmdstan r-base=4.4 r-brms r-cmdstanr r-dharma

.peers/bambi:
	$(PYTHON) -m venv $@
	$@/bin/pip install -q -c constraints.txt bambi nutpie

.peers/doubleml:
	$(PYTHON) -m venv $@
	$@/bin/pip install -q -c constraints.txt doubleml lightgbm
