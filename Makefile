# 3.14, because onnxruntime, which reads bosses' names, has no build for 3.15 yet.
PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt
# Real random-policy episodes and screenshots. Benchmarks that need them are left out without them.
EPISODES ?= ../shared/data/margit
FRAMES ?= ../shared/data/frames
# PEER names a Python with torch and transformers, to time DINOv2 beside.

.PHONY: install demo test test-slow bench bench-quick

install: .venv/installed

# pynput comes without evdev, which needs a compiler and serves only consoles with no X server.
.venv/installed: pyproject.toml constraints.txt .python-version
	$(PYTHON) -m venv --clear .venv
	$(PIP) --editable ".[dev,dask,ocr,track,zarr]" "mss>=10.2" python-xlib
	$(PIP) --no-deps pynput
	touch $@

demo: install
	$(BIN)/rl demo

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/pyright --threads 2
	$(BIN)/pytest --numprocesses 2 --dist loadgroup -m "not slow"

test-slow: install
	$(BIN)/pytest --numprocesses 2 -m slow

.venv/bench-installed: .venv/installed
	$(PIP) --editable ".[bench]"
	touch $@

bench-quick: .venv/bench-installed
	$(BIN)/python benchmarks/environments.py
	$(BIN)/python benchmarks/commands.py --times 0
ifneq ($(wildcard $(EPISODES)),)
	$(BIN)/python benchmarks/first_policy.py $(EPISODES) --seeds 1
	$(BIN)/python benchmarks/peers.py $(EPISODES) --seeds 1
endif

bench: .venv/bench-installed
	$(BIN)/python benchmarks/ppo.py
	$(BIN)/python benchmarks/ppo.py --width 256 --epochs 8 --rollouts 4 --mixed-precision
	$(BIN)/python benchmarks/environments.py
	$(BIN)/python benchmarks/storage.py $(wildcard $(EPISODES))
	$(BIN)/python benchmarks/commands.py
	$(BIN)/python benchmarks/live.py
	$(BIN)/python benchmarks/resets.py
	$(BIN)/python benchmarks/cloning.py
	$(BIN)/python benchmarks/verdict.py
	$(BIN)/python benchmarks/campaign.py twin
	$(BIN)/python benchmarks/duel.py
	$(BIN)/python benchmarks/udp.py $(if $(PEER),--peer $(PEER))
ifneq ($(wildcard $(EPISODES)),)
	$(BIN)/python benchmarks/first_policy.py $(EPISODES)
	$(BIN)/python benchmarks/peers.py $(EPISODES)
	$(BIN)/python benchmarks/shaping.py $(EPISODES)
endif
ifneq ($(wildcard $(FRAMES)),)
	$(BIN)/python benchmarks/video.py $(FRAMES)
endif
