.PHONY: archive formula packaging-test

archive: all ## Make a relocatable archive of the programs and libraries in build/
	cd build && cpack

formula: ## Make a Homebrew formula and its source archive in build/ (FORMULA_URL=...)
	cmake -DOUTPUT=build "-DURL=$(FORMULA_URL)" -P client/packaging/formula.cmake

packaging-test: all venv ## Install each kind of package outside the checkout, and run a model (long)
	$(PYTHON) -m pytest tests/packaging
