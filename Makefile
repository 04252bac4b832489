# Shortcuts over CMake. `make help` lists them.

PREFIX ?= /usr/local
PYTHON := build/venv/bin/python

.PHONY: all demo test install clean venv help

all: ## Build everything in build/, installing any missing system packages
	@.ci/install-packages build
	@test -f build/build.ninja || cmake --preset default
	cmake --build --preset default

demo: all ## Several processes share one daemon, and check their results
	@client/examples/demo build

test: all venv ## Run the unit tests, and the system tests on both devices
	.ci/run-tests build

install: all ## Install under PREFIX, inside DESTDIR if that is set
	DESTDIR="$(DESTDIR)" cmake --install build --prefix "$(PREFIX)"

clean: ## Remove build/
	rm -rf build

venv: build/venv/installed

build/venv/installed: tests/requirements.txt
	@.ci/install-packages test
	python3 -m venv build/venv
	$(PYTHON) -m pip install --quiet -r $<
	@touch $@

help: ## Show this list
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/\1|\2/p' $(MAKEFILE_LIST) | awk -F'|' '{printf "%-16s %s\n", $$1, $$2}'

include $(wildcard .ci/*/*.mk client/*/*.mk tests/*/*.mk)
