# Checks against other people's expected values. MODELS_VENV comes from tests/bench/models.mk.
CONFORMANCE_PYTHON = PYTHONPATH=client/python:tests/bench:tests/conformance $(MODELS_PYTHON)
OP_SUITE = $(CONFORMANCE_PYTHON) -m pytest -p op_suite -p no:cacheprovider -c /dev/null -q \
	--tb=short --disable-warnings --show-capture=no --pyargs
OP_TESTS := coremltools.converters.mil.mil.ops.tests

.PHONY: conformance conformance-ops conformance-models conformance-standin docs-ops conformance-pictures

conformance: conformance-ops conformance-models conformance-pictures search-example ## Compare with coremltools' op tests and with PyTorch (15 minutes, 8 GB)

# First, the suite must notice a `sin` that computes cosines.
conformance-ops: all build/models-venv/installed
	$(OP_SUITE) $(OP_TESTS).iOS14.test_elementwise_unary -k 'smoke and sin and not asin and not sinh' \
		--swap-op sin=cos | grep '^all: 0 passed .* [1-9][0-9]* wrong'
	$(OP_SUITE) $(OP_TESTS) $(OPTIONS)

conformance-models: all build/models-venv/installed
	$(CONFORMANCE_PYTHON) tests/conformance/compare_models.py

# On its own, so that it cannot change the versions of torch and NumPy.
build/ultralytics/installed: | build/models-venv/installed
	$(MODELS_PYTHON) -m pip install --quiet --no-deps --target $(@D) ultralytics==8.4.190 \
		opencv-python-headless psutil
	@touch $@

conformance-pictures: all build/ultralytics/installed
	$(CONFORMANCE_PYTHON) tests/conformance/compare_pictures.py

conformance-standin: all build/models-venv/installed build/ultralytics/installed ## The same with device auto, on the stand-in as each target (Linux, long)
	tests/standin/with-standin env $(CONFORMANCE_PYTHON) tests/conformance/compare_models.py --standin
	tests/standin/with-standin env $(CONFORMANCE_PYTHON) tests/conformance/compare_pictures.py --standin
	tests/standin/with-standin env $(OP_SUITE) $(OP_TESTS) --standin $(OPTIONS)

docs-ops: all
	build/tests/bin/list_ops > docs/ops.md
