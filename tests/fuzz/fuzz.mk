.PHONY: fuzz
FUZZ_SECONDS ?= 600

fuzz: ## Run each fuzzer for FUZZ_SECONDS, by default ten minutes (Linux)
	@.ci/install-packages build checks
	tests/fuzz/run $(FUZZ_SECONDS)
