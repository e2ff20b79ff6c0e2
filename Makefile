PYTHON ?= python3
BIN := .venv/bin
INSTALLER := pip
pip_install = $(BIN)/pip install --no-compile
uv_install = $(BIN)/uv pip install --python $(BIN)/python $(addprefix --find-links=,$(PIP_FIND_LINKS))

# The install compiles nothing, since most modules are never imported. So Python must keep what it compiles at first use,
# or each of the tests' many processes takes twice as long to start. Many container images set this variable.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install run test test-quick test-cluster check site bench

install: .venv/installed

# The pip that comes with Python 3.11 takes minutes longer to resolve these packages.
.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --upgrade $(INSTALLER)
	$($(INSTALLER)_install) --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

run: install
	$(BIN)/advbench run --defense ddm --attack all

# The tests' models are tiny, so two processes of one thread beat one of two.
pytest = OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

test: install
	$(pytest)

test-quick: install
	$(pytest) -m 'not slow'

# `ray up` on machines made of namespaces. It needs root, and Debian's iproute2, openssh-server, procps, rsync and git.
test-cluster: install
	$($(INSTALLER)_install) --quiet --constraint constraints.txt --editable '.[cluster-tests]'
	OMP_NUM_THREADS=1 $(BIN)/pytest tests/cluster

check: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The manual and the leaderboard as a static site in site/. A broken link fails it.
site: install
	$(BIN)/mkdocs build

# Give DATA_DIR=FOLDER where the Hugging Face hub's data sets are out of reach.
bench: install
	$(BIN)/python benchmarks/speed.py $(if $(DATA_DIR),--data-dir '$(DATA_DIR)') $(BENCH_FLAGS)
