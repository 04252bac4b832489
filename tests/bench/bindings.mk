.PHONY: bench-bindings
bench-bindings: all venv
	PYTHONPATH=tests/system:client/python tests/standin/with-standin $(PYTHON) tests/bench/bindings.py
