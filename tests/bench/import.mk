.PHONY: bench-import
bench-import: all ## Measure the importer's peak memory, and its time against the op count
	python3 tests/bench/import_scaling.py
