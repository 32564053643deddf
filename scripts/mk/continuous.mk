# Long runs of continuous profiling. ARGS goes to the script; try ARGS=--help.
.PHONY: soak kills
soak kills: $(PRODUCTS)
	SIGWALK_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests/e2e $(PYTHON) tests/bench/$@.py $(ARGS)
