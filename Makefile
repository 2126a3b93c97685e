# Every target sets up what it needs. PYTHON must be 3.11 or 3.12.
PYTHON ?= python3
UV := .tools/uv/bin/uv
BIN := .venv/bin
READY := .venv/.installed

.PHONY: install demo test quick lint format tools bench lock clean

install: $(READY)

demo: $(READY)
	$(BIN)/riskweave demo

test: $(READY)
	$(BIN)/pytest $(ARGS)

quick: $(READY)
	$(BIN)/pytest -m "not slow" $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(READY)
	$(BIN)/ruff check --fix --quiet . || true
	$(BIN)/ruff format .

tools:
	infra/install-test-servers

bench: $(READY)
	@for set in card-transactions pin-sessions telegram-pumps weibo-rumours; do test -d "$(DATA)/$$set" || \
		{ echo "Run make bench DATA=folder, where the folder holds $$set."; exit 2; }; done
	home=$$(mktemp -d) && trap 'rm -rf "$$home"' EXIT && \
	$(BIN)/python benchmarks/payments_quality.py "$(DATA)/card-transactions" "$(DATA)/pin-sessions" --keep "$$home" && \
	$(BIN)/python benchmarks/payments_serving.py "$(DATA)/card-transactions" --home "$$home" && \
	$(BIN)/python benchmarks/payments_score.py "$(DATA)/card-transactions" --home "$$home"
	$(BIN)/python benchmarks/social_quality.py "$(DATA)/telegram-pumps" "$(DATA)/weibo-rumours"
	$(BIN)/python benchmarks/social_tables.py "$(DATA)/telegram-pumps" "$(DATA)/weibo-rumours"
	$(UV) pip install --quiet --python .venv --target .tools/peers coordination-network-toolkit==1.5.2
	PYTHONPATH=.tools/peers $(BIN)/python benchmarks/social_groups.py "$(DATA)/telegram-pumps"

lock: $(UV)
	$(UV) pip compile --quiet --universal --python-version 3.11 --generate-hashes --no-header --no-annotate \
		--group dev --output-file requirements.lock pyproject.toml

clean:
	rm -rf .venv .tools dist

$(UV):
	$(PYTHON) -m venv .tools/uv
	.tools/uv/bin/pip install --quiet uv==0.14.0

$(READY): pyproject.toml requirements.lock | $(UV)
	$(UV) venv --quiet --allow-existing --python $(PYTHON) .venv
	$(UV) pip install --quiet --python .venv --compile-bytecode --requirement requirements.lock
	$(UV) pip install --quiet --python .venv --no-deps --editable .
	touch $@
