PYTHON ?= python3
PYTEST_ARGS ?= -n 2 --dist loadfile

.PHONY: run test lint bench wheel-check

run: .venv-run/installed
	.venv-run/bin/basicgym generate configs/continuous.yaml

test: lint
	.venv/bin/pytest $(PYTEST_ARGS)

lint: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

bench: .venv/installed .venv-peers/installed
	.venv/bin/python -m compileall -q basicgym_cli # as pip does for an installed copy
	.venv/bin/python -m benchmarks $(BENCH_ARGS)

wheel-check: .venv/installed
	PYTHON=$(PYTHON) bash .ci/check-installs

.venv-run/installed: PACKAGES = -c constraints.txt -e .
.venv/installed: PACKAGES = -c constraints.txt -e '.[dev]'
# The peers get the newest Gymnasium, which d3rlpy's pin keeps out of .venv.
.venv-peers/installed: PACKAGES = -r benchmarks/requirements.txt
.venv-peers/installed: benchmarks/requirements.txt

.venv/installed .venv-run/installed .venv-peers/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check $(PACKAGES)
	touch $@
