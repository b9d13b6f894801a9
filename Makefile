# `make` builds into build/bin. Every target first sets up what is missing.

VENV := $(CURDIR)/.venv/bin
export PATH := $(CURDIR)/build/bin:$(VENV):$(PATH)
CXX_FILES = $(shell find cmake docs include lib python test tools \
	-name '*.h' -o -name '*.cpp' -o -name '*.cu' -o -name '*.cuh')

PYTEST := $(VENV)/pytest --quiet --numprocesses=auto --maxprocesses=8 --dist=loadfile

# For which the wheel is built.
PYTHON ?= $(VENV)/python

# For each fuzzer.
FUZZ_SECONDS ?= 1800

.PHONY: all demo test sweep sanitize fuzz lint format docs wheel clean

all: build/build.ninja
	@cmake --build build

.venv/ready: scripts/setup.sh requirements-dev.txt
	scripts/setup.sh
	@touch $@

build/build.ninja: .venv/ready
	cmake -G Ninja -B build -DPython_EXECUTABLE=$(VENV)/python

demo: build/build.ninja
	@cmake --build build --target ptoas _core
	@$(VENV)/python docs/examples/demo.py build/demo

test: all
	build/bin/tilewright-unit-tests --gtest_brief=1
	$(VENV)/lit --succinct --verbose build/test
	$(PYTEST) -m 'not sweep'

sweep: all
	$(PYTEST) -m sweep

sanitize: .venv/ready
	cmake -G Ninja -B build-sanitize -DTILEWRIGHT_SANITIZE=ON -DTILEWRIGHT_PYTHON=OFF
	cmake --build build-sanitize
	build-sanitize/bin/tilewright-unit-tests --gtest_brief=1
	$(VENV)/lit --succinct --verbose build-sanitize/test

fuzz: all
	cmake -G Ninja -B build-fuzz -DTILEWRIGHT_FUZZ=ON -DTILEWRIGHT_PYTHON=OFF
	cmake --build build-fuzz --target fuzzers
	$(VENV)/python scripts/fuzz.py build-fuzz --seconds=$(FUZZ_SECONDS)
	$(VENV)/python scripts/fuzz_language.py build-fuzz/fuzz/language --seconds=$(FUZZ_SECONDS)

lint: all
	clang-format-22 --dry-run --Werror $(CXX_FILES)
	$(VENV)/ruff check
	$(VENV)/ruff format --check
	$(VENV)/mypy
	$(VENV)/python scripts/tidy.py build

format: .venv/ready
	clang-format-22 -i $(CXX_FILES)
	$(VENV)/ruff check --fix --quiet --exit-zero
	$(VENV)/ruff format

docs: all
	$(VENV)/python scripts/op_reference.py build docs/ops.md
	$(VENV)/python scripts/tile_reference.py build docs/tile-ops.md

wheel: .venv/ready
	$(PYTHON) -m pip wheel --no-deps --wheel-dir=dist --config-settings=build-dir=build-wheel .

clean:
	rm -rf build build-fuzz build-sanitize build-wheel dist
