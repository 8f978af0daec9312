PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
# Real random-policy episodes for the benchmarks. Without them, two are left out.
EPISODES ?= ../shared/data/margit

.PHONY: install demo test bench

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) ".[dev,huggingface,track,zarr]"
	touch $@

demo: install
	$(BIN)/rl demo

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/pyright
	$(BIN)/pytest --numprocesses 2 --dist loadgroup

bench: install
	$(INSTALL) ".[bench]"
	$(BIN)/python benchmarks/ppo.py
	$(BIN)/python benchmarks/storage.py $(wildcard $(EPISODES))
ifneq ($(wildcard $(EPISODES)),)
	$(BIN)/python benchmarks/world_model.py $(EPISODES)
	$(BIN)/python benchmarks/shaping.py $(EPISODES)
endif
