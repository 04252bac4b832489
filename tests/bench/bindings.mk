.PHONY: bench-bindings
bench-bindings: all venv
	PYTHONPATH=tests/system:client/python tests/standin/with-standin $(PYTHON) tests/bench/bindings.py

.PHONY: bench-loads
bench-loads: all venv
	PYTHONPATH=tests/system:client/python $(PYTHON) tests/bench/load_by_path.py
