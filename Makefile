PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
BENCHMARKS := kernels command sampler beside_llama_cpp semantic_entropy everyday \
	floors installing corpus defaults \
	quantifiers probar polygraph_values nli_cost judges certificates traffic stopping ambiguity \
	beside_mbrs approximations decoding structure other_tasks \
	checks metric_quality metric_release metric_methods metric_intervals \
	beside_comet beside_outside outside_intervals metric_default hedging hedging_chat distilling serving \
	sentences worked structured refusals languages claims grounding reviewing

# Some images set this, and every process that a test starts would then compile torch anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test quick lint setup bench default-metric

demo: $(VENV)/.local
	$(BIN)/prudent hedge examples/support.jsonl --claims --format lines
	@echo
	$(BIN)/prudent ask "What is the capital of France?"
	@echo
	$(BIN)/prudent ask "Who was the first mayor of Tromsø?"

test: setup
	OMP_NUM_THREADS=1 $(BIN)/pytest -q --numprocesses 2 --dist worksteal

QUICK := compare/claims compare/meaning core guarantees hedging review
quick: setup
	OMP_NUM_THREADS=1 $(BIN)/pytest -q --numprocesses 2 -m "not real_model" $(addprefix tests/,$(QUICK))

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: $(VENV)/.dev

# make bench DATA=folder; docs/data.md says what it must hold.
bench: setup
	$(if $(DATA),,$(error name the data folder: make bench DATA=folder))
	$(BIN)/python -m benchmarks.guarantees
	$(BIN)/python -m benchmarks.awaiting
	for name in $(BENCHMARKS); do \
		$(BIN)/python -m benchmarks.$$name "$(DATA)" || exit; \
	done

# make default-metric DATA=folder rebuilds the default metric.
default-metric: $(VENV)/.local
	$(BIN)/python -m benchmarks.fit_metric "$(DATA)"

$(VENV)/.local: EXTRAS := local
$(VENV)/.dev: EXTRAS := local,parquet,ray,serve,tune,dev
$(VENV)/.local $(VENV)/.dev: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt --editable ".[$(EXTRAS)]"
	$(BIN)/python -m compileall -q src
	touch $@
