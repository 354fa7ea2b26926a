# Needs only Python 3.11+ and make: where uv is missing, a copy goes into .tools/.
UV := $(or $(shell command -v uv),.tools/bin/uv)
BIN := $(CURDIR)/.venv/bin
SERVICE ?= orchestrator

export LANGGRAPH_CLI_NO_ANALYTICS := 1
export LANGGRAPH_NO_VERSION_CHECK := true

.PHONY: demo setup up chat dev test lint format

demo: setup  ## A tour of a throwaway fleet
	@"$(BIN)/bulkheads" demo

setup: $(UV)
	@$(UV) sync --quiet $(if $(CI),--locked)

.tools/bin/uv:
	@echo "Installing uv into .tools/"
	@python3 -m venv .tools && .tools/bin/pip install --quiet --disable-pip-version-check uv

up: setup  ## Run the fleet until Ctrl-C
	@"$(BIN)/bulkheads" up

chat: setup  ## Talk to it as the sample customer
	@"$(BIN)/bulkheads" ask --user demo

dev: setup  ## One service under plain `langgraph dev`, on its manifest's port
	@"$(BIN)/bulkheads" dev $(SERVICE)

test: setup
	"$(BIN)/pytest" $(PYTEST_FLAGS)

lint: setup
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"

format: setup
	"$(BIN)/ruff" check --fix --quiet .
	"$(BIN)/ruff" format .

# For the template itself. `bulkheads init` leaves out the rest of this file.
SIDE_BY_SIDE := --dist loadgroup --no-loadscope-reorder
PARTS ?= conversations tokens long_thread latency first_token growth imports neighbours pending ledger rivals features

.PHONY: test-system api bench chaos

test: PYTEST_FLAGS ?= -n 2 $(SIDE_BY_SIDE) --ignore tests/system --ignore tests/packaging

test-system: setup  ## The tests that start servers, a browser or an installer
	"$(BIN)/pytest" -n 4 $(SIDE_BY_SIDE) $(PYTEST_FLAGS) tests/system tests/packaging

api: setup  ## Rewrite tests/public/api.txt, after a change to the documented API
	"$(BIN)/python" -m tests.public.api

bench: $(UV)  ## Every benchmark, or some: make bench PARTS="tokens latency"
	@$(UV) sync --quiet $(if $(CI),--locked) --group bench
	@status=0; for part in $(PARTS); do \
		printf '\n== %s\n' $$part; "$(BIN)/python" -m benchmarks.$$part || status=1; \
	done; exit $$status

chaos: setup  ## 300 writes while services are killed and frozen: make chaos ARGS="--seed 1"
	@"$(BIN)/python" -m tests.system.failure.chaos $(ARGS)
