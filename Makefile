# Each target installs what it needs into .venv. For another interpreter: make PYTHON=/path/to/it
PYTHON ?= python$(shell cat .python-version)
BIN = .venv/bin
INSTALL = -m pip install --quiet --constraint constraints.txt
CODE = src tests benchmarks scripts

.PHONY: demo test lint format docs fuzz bench constraints

demo: .venv/.installed
	$(BIN)/isogloss demo

test: .venv/.installed-dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: .venv/.installed-dev
	$(BIN)/ruff check $(CODE)
	$(BIN)/ruff format --check $(CODE)
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/.installed-dev
	$(BIN)/ruff format $(CODE)
	$(BIN)/isogloss options > docs/options.md

docs: .venv/.installed-dev
	$(BIN)/zensical build --clean --strict

fuzz: .venv/.installed-dev
	FUZZ_SECONDS=600 $(BIN)/pytest --numprocesses auto -rP tests/fuzz

# The peers include PyTorch, so they get an environment of their own.
bench: .venv-bench/.installed
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE .venv-bench/bin/python benchmarks/run.py $(ARGS)

# The newest versions that pyproject.toml allows. Run .ci/run before committing them.
constraints:
	$(PYTHON) -m venv --clear .venv-newest
	.venv-newest/bin/python -m pip install --quiet --editable ".[dev]"
	echo '# The versions that are tested. `make constraints` renews them.' > constraints.txt
	.venv-newest/bin/python -m pip list --format freeze --exclude-editable --exclude pip \
		--exclude setuptools >> constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python $(INSTALL) --editable .
	touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python $(INSTALL) --editable ".[dev]"
	touch $@ .venv/.installed

.venv-bench/.installed: pyproject.toml
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/python -m pip install --quiet torch==2.13.0 --editable ".[bench]"
	touch $@
