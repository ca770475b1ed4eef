PYTHON ?= python3
UV := $(or $(shell command -v uv),.tools/bin/uv)
BIN := .venv/bin
PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder
APT_INSTALL = (apt-get update -qq \
	&& DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $(1))

.PHONY: demo serve test test-all lint install browser pgbouncer

demo: install
	@$(BIN)/meterhound demo

serve: install
	@$(BIN)/meterhound serve --demo $(if $(PORT),--port $(PORT))

test: browser pgbouncer
	$(PYTEST) -m "not slow"

test-all: browser pgbouncer
	$(PYTEST)

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# The extra provides the Postgres binaries if the machine has none. uv does not byte-compile an
# editable project, and Python cannot where PYTHONDONTWRITEBYTECODE is set.
install: $(UV)
	@$(UV) sync --frozen --inexact
	@$(BIN)/python -m app.db.embedded.binaries || $(UV) sync --frozen --inexact --extra postgres
	@$(BIN)/python -m compileall -q app models migrations

# For the console's tests: Debian's headless shell, which is the fastest, if root may install it.
# Otherwise the machine's own browser, or Playwright's.
browser: install
	@command -v chromium-headless-shell >/dev/null \
	|| ([ "$$(id -u)" = 0 ] && $(call APT_INSTALL,chromium-headless-shell)) \
	|| command -v chromium >/dev/null || command -v google-chrome >/dev/null \
	|| $(BIN)/playwright install chromium

# For the pooler's tests, which are skipped where it cannot be installed.
pgbouncer:
	@command -v pgbouncer >/dev/null || [ -x /usr/sbin/pgbouncer ] \
	|| ! ([ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null) || $(call APT_INSTALL,pgbouncer)

# Some systems' Python has no pip, and some no venv.
.tools/bin/uv:
	$(PYTHON) -m pip install --quiet --disable-pip-version-check --target .tools uv \
	|| ($(PYTHON) -m venv .tools && .tools/bin/pip install --quiet uv)
