# The sampler's test hosts, the rings under ThreadSanitizer, `make bench-threads` and `make torture`.
SAMPLER_HOSTS := $(patsubst tests/hosts/%.c,$(BUILD)/hosts/%,$(wildcard tests/hosts/*.c))
TEST_PRODUCTS += $(SAMPLER_HOSTS) $(BUILD)/tsan/ringbuf_test

# No tail calls or merged functions: the tests look for frames by name.
$(BUILD)/obj/tests/hosts/%.o: ALL_CFLAGS += -O1

$(SAMPLER_HOSTS): $(BUILD)/hosts/%: $(BUILD)/obj/tests/hosts/%.o
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -pthread -rdynamic -Wl,-z,now -o $@ $^

$(BUILD)/tsan/ringbuf_test: tests/unit/ringbuf_test.c tests/unit/main.c $(wildcard ringbuf/*)
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) -fsanitize=thread -o $@ $(filter %.c,$^) $(shell pkg-config --libs check)

.PHONY: bench-threads bench-split bench-steps torture
bench-threads bench-split bench-steps: bench-%: all $(SAMPLER_HOSTS)
	SIGWALK_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests/e2e $(PYTHON) tests/bench/sampling.py $*

# For example: make torture TORTURE='--seed 7 --samples 100000'
torture: test-products
	SIGWALK_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests/e2e $(PYTHON) tests/bench/torture.py $(TORTURE)

# Real programs, with and without us. ONLY='NAME ...' chooses among them.
.PHONY: hosts bench-defaults
hosts: all
	scripts/install-packages test hosts
	SIGWALK_BUILD=$(abspath $(BUILD)) $(PYTHON) tests/e2e/real_programs.py $(ONLY)

bench-defaults: all $(SAMPLER_HOSTS)
	$(MEASURE) tests/bench/defaults.py $(ARGS)

.PHONY: bench-causes
bench-causes: all $(BUILD)/native/holders
	$(MEASURE) tests/bench/causes.py $(ARGS)
