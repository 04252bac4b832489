.PHONY: tutorial-test
tutorial-test: all build/models-venv/installed ## Follow docs/tutorial.md, on the CPU and on the stand-in (needs PyTorch)
	python3 tests/tutorial/follow.py
	[ "$$(uname)" = Darwin ] || tests/standin/with-standin python3 tests/tutorial/follow.py
