# Every target sets up what it needs in .venv. Only Python 3.11+ and Rust must be installed.

PYTHON ?= python3
export VIRTUAL_ENV := $(CURDIR)/.venv
# Relative, because make cannot take a space in a target.
BIN := .venv/bin
export PYO3_PYTHON := $(VIRTUAL_ENV)/bin/python
UPSTREAM := -q -c /dev/null --rootdir . -p swap_estimators --disable-warnings --pyargs \
	sklearn.tests.test_naive_bayes sklearn.linear_model.tests.test_logistic \
	sklearn.svm.tests.test_svm sklearn.svm.tests.test_sparse sklearn.tests.test_multiclass

# The Rust checks run while pip installs. Cargo finds the cores by itself.
MAKEFLAGS += --jobs=2
unexport MAKEFLAGS MFLAGS
# pip compiles nothing, so without a cache each Python that a test starts would take many seconds.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: parity test lint lint-rust lint-python test-rust develop hard upstream oldest newest recipes packages bench

# Install, and print the parity report. Pass options as ARGS="data.csv --target label".
parity: $(BIN)/python
	@echo "Installing into .venv. The first build of the Rust code can take a few minutes."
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
	cargo clippy --locked -- -D warnings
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
	PYTHONPATH=python build/oldest/bin/pytest -q tests/contract/test_ecosystem.py \
		tests/contract/test_inputs.py tests/export/test_sklearn.py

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

# conda-forge has the standard library of each of these targets for this version of Rust.
CROSS_RUST := 1.94.0
ARM := aarch64-unknown-linux-gnu
OTHER_SYSTEMS := x86_64-pc-windows-msvc x86_64-apple-darwin aarch64-apple-darwin
OLDEST_RUST := $(shell sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
# Runs the cargo of build/$(1), with a target folder of its own. An abi3 extension needs no Python.
cargo-of = PATH="$(CURDIR)/build/$(1)/bin:$$PATH" CARGO_TARGET_DIR=target/$(1) \
	PYO3_NO_PYTHON=1 PYO3_BUILD_EXTENSION_MODULE=1 cargo
.PHONY: arm cross oldest-rust

# The Rust tests on emulated 64-bit Arm. They are optimised, because emulation is slow.
arm: build/cross/bin/cargo
	@command -v qemu-aarch64 >/dev/null && command -v aarch64-linux-gnu-gcc >/dev/null || { \
		echo "This needs an emulator and a linker for Arm. On Debian or Ubuntu:"; \
		echo "  sudo apt-get install qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross"; exit 1; }
	CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc \
		CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER="qemu-aarch64 -L /usr/aarch64-linux-gnu" \
		$(call cargo-of,cross) test --locked --release --no-fail-fast --target $(ARM)

# Type-checks and lints the crate and its bindings for Windows and macOS. Nothing is linked or run.
cross: build/cross/bin/cargo
	$(call cargo-of,cross) clippy --locked --features python $(OTHER_SYSTEMS:%=--target %) -- -D warnings

# Type-checks the same with the oldest Rust that Cargo.toml allows.
oldest-rust: build/rust-$(OLDEST_RUST)/bin/cargo
	$(call cargo-of,rust-$(OLDEST_RUST)) check --locked --features python

build/cross/bin/cargo:
	$(call from-conda-forge,cross,rust=$(CROSS_RUST) $(addprefix rust-std-,$(ARM) $(OTHER_SYSTEMS)))

build/rust-%/bin/cargo:
	$(call from-conda-forge,rust-$*,rust=$*)

# Installs the packages $(2) into build/$(1).
define from-conda-forge
@command -v micromamba >/dev/null || \
	{ echo "This needs micromamba, to fetch a program from conda-forge: see mamba.readthedocs.io"; exit 1; }
micromamba create --yes --quiet --prefix "$(CURDIR)/build/$(1)" --channel conda-forge $(2)
endef

# The MLflow and SHAP recipes of docs/deploying.md, whose libraries are too large for `make test`.
recipes: develop
	$(PYTHON) -m venv build/recipes
	build/recipes/bin/pip install --quiet --upgrade "pip>=25.1"
	build/recipes/bin/pip install --quiet --no-compile --group recipes
	PYTHONPATH=python build/recipes/bin/pytest -q --noconftest tests/export/test_recipes.py \
		-k "MLflow or SHAP"

# The SQL tests, also on a private PostgreSQL server: Debian's if it is there, or else conda-forge's.
INITDB := $(lastword build/postgres/bin/initdb $(wildcard /usr/lib/postgresql/*/bin/initdb))
.PHONY: postgres
postgres: develop $(INITDB)
	$(BIN)/pip install --quiet "psycopg[binary]>=3.2"
	FERROFIT_POSTGRES="$(abspath $(dir $(INITDB)))" $(BIN)/pytest -q tests/review/test_sql.py -k postgresql

build/postgres/bin/initdb:
	$(call from-conda-forge,postgres,postgresql)

# The wheel, the sdist and the git URL, each installed and run outside the checkout.
packages: .venv/dev-installed
	$(BIN)/pip install --quiet --no-compile --group packages
	PYTHON=$(PYTHON) bash .ci/packages

# The peers, which include the newest scikit-learn and R's glmnet.
.PHONY: peers sweep ablate
peers: develop $(NEWEST_PYTHON) build/r/bin/Rscript
	$(BIN)/pip install --quiet --group bench
	$(or $(NEWEST_PYTHON),$(PYTHON)) -m venv build/newest
	build/newest/bin/pip install --quiet --upgrade scikit-learn

build/r/bin/Rscript:
	$(call from-conda-forge,r,r-glmnet)

bench: peers
	cargo bench --locked
	PATH="$$PATH:$(CURDIR)/build/r/bin" $(BIN)/python benches/compare.py $(ARGS)

sweep: develop
	$(BIN)/pip install --quiet --group bench
	$(BIN)/python benches/sweep.py $(ARGS)

# Times a fit without each of the solver's shortcuts, and writes the table in docs/performance.md.
ablate: develop
	$(BIN)/pip install --quiet --group bench
	$(BIN)/python benches/ablate.py --write $(ARGS)

.PHONY: out-of-core

# Naive Bayes on Dask: its error, its speed, and a cluster that cannot hold the data.
out-of-core: develop
	$(BIN)/python benches/dask_bayes.py $(ARGS)

.PHONY: docs pictures

# The manual and the API reference, as a site in build/site. It reads the source, and compiles nothing.
docs:
	$(PYTHON) -m venv build/docs
	build/docs/bin/pip install --quiet --upgrade "pip>=25.1"
	build/docs/bin/pip install --quiet --no-compile --group docs
	PATH="$(CURDIR)/build/docs/bin:$$PATH" mkdocs build --strict

# Redraw docs/images from the examples of the manual.
pictures: develop
	$(BIN)/python tests/pages.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/dev-installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet "pip>=25.1"
	$(BIN)/pip install --quiet --no-compile --group dev
	touch $@
