PYTHON ?= python3
# Ray, ONNX Runtime and h5py, which the tests use, have no build for Python 3.15.
DEV_PYTHON ?= python$(shell cat .python-version)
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
	bash .ci/check-installs

INSTALL = $(@D)/bin/python -m pip install --quiet --disable-pip-version-check

.venv-run/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv --clear $(@D)
	$(INSTALL) -c constraints.txt -e .
	touch $@

.venv/installed: pyproject.toml constraints.txt .python-version
	$(DEV_PYTHON) -m venv $(@D)
	$(INSTALL) -c constraints.txt -e '.[dev]'
	$(INSTALL) -c constraints.txt --no-deps moog-games # see the moog extra in pyproject.toml
	touch $@

# The peers get the newest Gymnasium, which d3rlpy's pin keeps out of .venv.
.venv-peers/installed: benchmarks/requirements.txt .python-version
	$(DEV_PYTHON) -m venv --clear $(@D)
	$(INSTALL) -r benchmarks/requirements.txt
	touch $@
