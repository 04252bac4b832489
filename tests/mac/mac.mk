# Root's own Python may lie where other users cannot read, so these tests use the system's.
MAC_PYTHON := build/mac-venv/bin/python
DEVICES ?= cpu ane
MAC_PYTEST = tests/standin/with-standin $(MAC_PYTHON) tests/mac/launchd.py \
	$(MAC_PYTHON) -B -m pytest -q -rfEs -p no:cacheprovider tests/system $(PYTEST_ARGUMENTS)

build/mac-venv/installed: tests/requirements.txt
	@.ci/install-packages test
	/usr/bin/python3 -m venv build/mac-venv
	$(MAC_PYTHON) -m pip install --quiet -r $<
	@touch $@

.PHONY: test-as-mac
test-as-mac: all build/mac-venv/installed ## Run the system tests as a Mac would see them (Linux)
	for device in $(DEVICES); do $(MAC_PYTEST) --device $$device || exit; done
