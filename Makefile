PYTHON ?= $(shell command -v python3.11 || command -v python3)
BIN := .venv/bin
LOWEST := .venv/lowest

REPORTS := .reports

.PHONY: report test test-long bytecode test-browser test-docker test-lowest audit lint lab benchmark trials browser

# The main job: run a fault scenario, and write the executed notebook and its HTML under runs/.
report: .venv/.installed
	$(BIN)/workbench notebook qualify $(ARGS)

# The slow tests wait on real time, so four workers pay even on two cores.
test: bytecode
	$(BIN)/pytest -n 4 --dist worksteal -m "not long" --junitxml $(REPORTS)/test.xml $(ARGS)

# The rest: whole notebooks and pages of the docs, full sizes, further seeds, and long waits on real time.
test-long: bytecode
	$(BIN)/pytest -n 6 --dist worksteal -m long --junitxml $(REPORTS)/long.xml $(ARGS)

# Where PYTHONDONTWRITEBYTECODE is set, each process that a test starts would compile the package anew.
bytecode: .venv/.dev
	@$(BIN)/python -m compileall -q workbench

# JupyterLab and the exported reports, in Chromium.
test-browser: bytecode browser
	$(BIN)/pytest tests/browser --junitxml $(REPORTS)/browser.xml $(ARGS)

# With the Docker engine if one answers. Otherwise, as root on Debian, with a private podman.
test-docker: .venv/.dev
	@if docker info >/dev/null 2>&1; then $(BIN)/pytest tests/docker --junitxml $(REPORTS)/docker.xml; \
	else tests/docker/with-podman $(BIN)/python -m pytest tests/docker --junitxml $(REPORTS)/docker.xml; fi

# With the oldest version of each dependency that pyproject.toml allows. Between them, these tests use nearly all.
test-lowest: $(LOWEST)/.installed
	$(LOWEST)/bin/pytest \
		tests/scenario/test_loading.py \
		tests/cli/test_running.py::test_bad_input_gives_one_message_and_status_2[sumary-summary] \
		tests/views/test_notebooks.py::test_a_campaign_with_no_faults_says_so \
		tests/views/test_rendering.py::test_a_live_notebook_gets_a_progress_widget \
		tests/search/test_sweeps.py::test_a_grid_keeps_evidence_of_failures_only_and_groups_them \
		tests/infra/test_postgres.py \
		tests/services/test_faults.py::test_the_pika_example \
		tests/services/test_faults.py::test_a_careful_service_survives[reset] \
		tests/contracts/test_service_runs.py::test_a_broken_pact_fails_the_run_for_good $(ARGS)

# This project's own audit, on the reports that test, test-long, test-browser and test-docker leave.
audit: .venv/.installed
	$(BIN)/workbench audit . --reports '$(REPORTS)/*.xml'

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lab: .venv/.installed
	$(BIN)/jupyter lab notebooks/investigate.ipynb

# Prints Markdown for docs/benchmarks.md. ARGS=--help lists the sections, features and sizes to pick from.
benchmark: .venv/.dev
	@$(BIN)/python benchmarks $(ARGS)

# Kills, mutated checks, and the search for false alarms on each clock. One that fails does not stop the rest.
trials: .venv/.dev
	@failed=; for trial in kills mutants seeds contended strikes; do \
		echo "== $$trial"; $(BIN)/python benchmarks/$$trial.py || failed="$$failed $$trial"; \
	done; test -z "$$failed" || { echo "Failed:$$failed"; exit 1; }

# The tests open reports in Chromium. Root gets the system's build; anyone else gets Playwright's.
browser: .venv/.dev
	@if command -v chromium || command -v chromium-browser || command -v google-chrome; then :; \
	elif [ "$$(id -u)" = 0 ] && command -v apt-get; then \
		apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends chromium; \
	else $(BIN)/playwright install chromium; fi

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	touch $@

$(LOWEST)/.installed: pyproject.toml
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/python -m pip install --quiet --disable-pip-version-check uv hypothesis pytest
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct --compile-bytecode \
		--editable ".[contracts,dask,examples]"
	touch $@

.venv/.dev: .venv/.installed
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[dev]"
	touch $@
