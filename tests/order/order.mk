.PHONY: check-order
check-order: ## Check the lane's sleep and wake protocol under weak memory order (needs relacy-dev)
	tests/order/run
