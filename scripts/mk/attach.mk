# `make bench-attach` prints what attach, record and stop cycles leave behind in a JVM.
CYCLES ?= 500

.PHONY: bench-attach
bench-attach: all
	SIGWALK_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests/e2e $(PYTHON) tests/bench/attach_cycles.py $(CYCLES)
