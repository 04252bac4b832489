.PHONY: macos-link
macos-link: ## Cross-link every program and library for arm64 macOS, under build/macos/
	.ci/macos/link
