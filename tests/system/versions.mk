.PHONY: record-versions
record-versions: all venv
	$(PYTHON) tests/system/test_versions.py
