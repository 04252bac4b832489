.PHONY: faults
faults: all venv ## Fail each allocation, index write and disk write in turn, for some minutes (Linux)
	tests/soak/run sweep --device cpu
	tests/soak/run sweep --device ane --fault worker --fault full-disk
