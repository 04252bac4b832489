.PHONY: lint format lint-tools

C_FILES = $(shell git ls-files '*.c' '*.h' '*.m')

lint-tools: build/venv/lint-installed
	@.ci/install-packages checks

build/venv/lint-installed: .ci/lint/requirements.txt build/venv/installed
	$(PYTHON) -m pip install --quiet -r $<
	@touch $@

lint: all lint-tools node-lint ## Check formatting, layering and types, and run the linters
	.ci/check-layers
	@clang-format --dry-run --Werror $(C_FILES)
	$(PYTHON) -m ruff format --check --quiet
	$(PYTHON) -m ruff check --quiet
	$(PYTHON) -m mypy
	.ci/lint/tidy

format: lint-tools ## Format all C and Python
	@clang-format -i $(C_FILES)
	$(PYTHON) -m ruff format --quiet
