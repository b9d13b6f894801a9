# `make` builds into build/bin. Every target first sets up what is missing.

VENV := $(CURDIR)/.venv/bin
export PATH := $(CURDIR)/build/bin:$(VENV):$(PATH)
CXX_FILES = $(shell find cmake docs include lib python test tools \
	-name '*.h' -o -name '*.cpp' -o -name '*.cu' -o -name '*.cuh')

.PHONY: all demo test lint format wheel clean

all: build/build.ninja
	@cmake --build build

.venv/ready: scripts/setup.sh requirements-dev.txt
	scripts/setup.sh
	@touch $@

build/build.ninja: .venv/ready
	cmake -G Ninja -B build -DPython_EXECUTABLE=$(VENV)/python

demo: all
	@$(VENV)/python docs/examples/demo.py build/demo

test: all
	build/bin/tilewright-unit-tests --gtest_brief=1
	$(VENV)/lit --succinct --verbose build/test
	$(VENV)/pytest --quiet --numprocesses=auto --maxprocesses=8 --dist=loadfile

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

wheel: .venv/ready
	$(VENV)/python -m build --wheel --no-isolation -Cbuild-dir=build-wheel

clean:
	rm -rf build build-wheel dist
