# Every target sets up what it needs in .venv. Only Python 3.11+ and Rust must be installed.

PYTHON ?= python3
export VIRTUAL_ENV := $(CURDIR)/.venv
# Relative, because make cannot take a space in a target.
BIN := .venv/bin
export PYO3_PYTHON := $(VIRTUAL_ENV)/bin/python
UPSTREAM := -q -c /dev/null --rootdir . -p swap_estimators --disable-warnings --pyargs \
	sklearn.tests.test_naive_bayes sklearn.linear_model.tests.test_logistic \
	sklearn.svm.tests.test_svm sklearn.svm.tests.test_sparse

# The Rust checks run while pip installs. Cargo finds the cores by itself.
MAKEFLAGS += --jobs=2
unexport MAKEFLAGS MFLAGS
# pip compiles nothing, so without a cache each Python that a test starts would take many seconds.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: parity test lint lint-rust lint-python test-rust develop hard upstream oldest newest recipes packages bench

# Install, and print the parity report. Pass options as ARGS="data.csv --target label".
parity: $(BIN)/python
	@echo "Installing into .venv. The first build of the Rust code takes a few minutes."
	$(BIN)/pip install --quiet --disable-pip-version-check ".[cli]"
	$(BIN)/ferrofit parity $(ARGS)

test: lint-python test-rust
	$(BIN)/pytest -q --numprocesses 2 --dist loadfile

test-rust: lint-rust
	cargo test --locked

lint: lint-python lint-rust

lint-rust: $(BIN)/python
	cargo fmt --check
	cargo clippy --locked --all-targets --features python -- -D warnings
	RUSTDOCFLAGS="-D warnings" cargo doc --locked --no-deps

lint-python: develop
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy

develop: .venv/dev-installed
	$(BIN)/maturin develop --release --locked --quiet

# Thousands of hard logistic problems, each checked by an independent duality gap.
hard: develop
	OMP_NUM_THREADS=1 $(BIN)/python tests/logistic/hard_problems.py 5000

# scikit-learn's own tests, run against our estimators.
upstream: develop
	PYTHONPATH=tests/upstream $(BIN)/pytest $(UPSTREAM)

# The estimator checks and the conversions, on the oldest libraries that pyproject.toml allows.
oldest: develop
	$(PYTHON) -m venv --clear build/oldest
	build/oldest/bin/pip install --quiet scikit-learn==1.6.0 numpy==1.26.0 scipy==1.11.3 \
		narwhals==2.0.1 threadpoolctl==3.2.0 pandas==2.2.0 matplotlib pytest hypothesis
	PYTHONPATH=python build/oldest/bin/pytest -q tests/test_ecosystem.py tests/test_inputs.py \
		tests/export/test_sklearn.py

# The Python tests, scikit-learn's own and the parity report, on the newest libraries. The Python is
# that of PYTHON=, if given, and otherwise conda-forge's newest, which needs micromamba.
ifeq ($(origin PYTHON),file)
NEWEST_PYTHON := build/python/bin/python
endif
newest: $(NEWEST_PYTHON)
	$(or $(NEWEST_PYTHON),$(PYTHON)) -m venv build/newest
	build/newest/bin/pip install --quiet --upgrade "pip>=25.1"
	build/newest/bin/pip install --quiet --no-compile --upgrade --upgrade-strategy eager --group dev
	env -u VIRTUAL_ENV -u PYO3_PYTHON CARGO_TARGET_DIR=target/newest \
		build/newest/bin/pip install --quiet --upgrade --upgrade-strategy eager ".[cli]"
	build/newest/bin/pytest -q --numprocesses 2 --dist loadfile
	PYTHONPATH=tests/upstream build/newest/bin/pytest $(UPSTREAM)
	build/newest/bin/ferrofit parity

build/python/bin/python:
	@command -v micromamba >/dev/null || \
		{ echo "Name a Python, as in: make newest PYTHON=python3.14"; exit 1; }
	micromamba create --yes --quiet --prefix "$(CURDIR)/build/python" --channel conda-forge python

# The MLflow and SHAP recipes of docs/deploying.md, whose libraries are too large for `make test`.
recipes: develop
	$(PYTHON) -m venv build/recipes
	build/recipes/bin/pip install --quiet --upgrade "pip>=25.1"
	build/recipes/bin/pip install --quiet --no-compile --group recipes
	PYTHONPATH=python build/recipes/bin/pytest -q --noconftest tests/export/test_recipes.py \
		-k "MLflow or SHAP"

# The wheel, the sdist and the git URL, each installed and run outside the checkout.
packages: .venv/dev-installed
	PYTHON=$(PYTHON) bash .ci/packages

bench: develop
	$(BIN)/pip install --quiet --group bench
	cargo bench --locked
	$(BIN)/python benches/compare.py $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/dev-installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet "pip>=25.1"
	$(BIN)/pip install --quiet --no-compile --group dev
	touch $@
