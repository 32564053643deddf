# Every link of libsigwalk.so ends in the proof that its handlers are signal-safe. Sanitizers add
# calls of their own, so their builds go without.
CHECK_SIGNAL_SAFETY = $(if $(findstring -fsanitize,$(CFLAGS)),,$(PYTHON) scripts/check-signal-safety.py $@)
# And in the proof that it leaves the host's allocator alone.
CHECK_IMPORTS = $(if $(findstring -fsanitize,$(CFLAGS)),,$(PYTHON) scripts/check-imports.py $@ $(filter %.o,$^))
# Debug information tells which function an inlined indirect call was written in.
SIGNAL_CFLAGS += -g

.PHONY: signal-safety
signal-safety: $(BUILD)/libsigwalk.so
	$(PYTHON) scripts/check-signal-safety.py --verbose $<

# Each test of a hazard must fail without its guard. ONLY='text ...' chooses among the hazards.
.PHONY: guards
guards: test-products unit-tests
	SIGWALK_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests/e2e $(PYTHON) tests/bench/without_guards.py $(ONLY)
