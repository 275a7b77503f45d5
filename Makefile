PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
BENCHMARKS := \
	$(addprefix speed.,kernels command sampler installing corpus serving features) \
	$(addprefix answers.,defaults sentences worked structured refusals wording sameness assertions languages) \
	$(addprefix answers.,quantifiers probar judges stopping ambiguity) \
	$(addprefix claims.,samples grounding reader forms) \
	$(addprefix guarantees.,certificates traffic verdicts grounded_verdicts) agents.runs \
	$(addprefix decoding.,approximations search structure) \
	$(addprefix translation.,checks reviewing metric_quality metric_methods metric_intervals) \
	$(addprefix translation.,outside_intervals metric_default metric_built_in) \
	$(addprefix tuning.,hedging hedging_chat distilling) \
	$(addprefix peers.,beside_llama_cpp semantic_entropy polygraph_values beside_mbrs) \
	$(addprefix peers.,beside_comet beside_outside)

# Some images set this, and every process that a test starts would then compile torch anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo docs test test-gpu quick lint setup bench default-metric

demo: $(VENV)/.local
	$(BIN)/prudent hedge examples/support.jsonl --claims --format lines
	@echo
	$(BIN)/prudent ask "What is the capital of France?"
	@echo
	$(BIN)/prudent ask "Who was the first mayor of Tromsø?"

test: setup
	OMP_NUM_THREADS=1 $(BIN)/pytest -q --numprocesses 2 --dist worksteal

test-gpu: setup
	$(BIN)/pytest -q -m gpu

QUICK := claims meaning core guarantees hedging review
quick: setup
	OMP_NUM_THREADS=1 $(BIN)/pytest -q --numprocesses 2 -m "not real_model" $(addprefix tests/,$(QUICK))

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The manual as a searchable site, in site/. A broken link fails the build.
docs: setup
	$(BIN)/zensical build --strict --clean

setup: $(VENV)/.dev

# make bench DATA=folder; docs/data.md says what it must hold.
bench: setup
	$(if $(DATA),,$(error name the data folder: make bench DATA=folder))
	$(BIN)/python -m benchmarks.guarantees.edge
	$(BIN)/python -m benchmarks.guarantees.claim_worlds
	$(BIN)/python -m benchmarks.guarantees.verdict_worlds
	$(BIN)/python -m benchmarks.speed.verdicts
	$(BIN)/python -m benchmarks.guarantees.runs
	$(BIN)/python -m benchmarks.speed.awaiting
	$(BIN)/python -m benchmarks.speed.text
	$(BIN)/python -m benchmarks.speed.gpu
	for name in $(BENCHMARKS); do \
		$(BIN)/python -m benchmarks.$$name "$(DATA)" || exit; \
	done

# make default-metric DATA=folder rebuilds the default metric.
default-metric: $(VENV)/.local
	$(BIN)/python -m benchmarks.fit.metric "$(DATA)"

$(VENV)/.local: EXTRAS := local
$(VENV)/.dev: EXTRAS := local,parquet,ray,serve,tune,dev
$(VENV)/.local $(VENV)/.dev: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt --editable ".[$(EXTRAS)]"
	$(BIN)/python -m compileall -q src
	touch $@
