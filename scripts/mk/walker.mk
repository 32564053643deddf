# The Java walker's test libraries, and the measurements beside async-profiler.
# PEER=/path/to/libasyncProfiler.so adds the peer; ARGS are passed on, such as ARGS='--seconds 10'.
TEST_PRODUCTS += $(patsubst %,$(BUILD)/walker/lib%.so,pingpong wild_walks $(if $(filter x86_64,$(ARCH)),single_steps)) \
	$(BUILD)/walker/handler_clock.so
MEASURE = PEER=$(abspath $(PEER)) SIGWALK_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests/e2e:tests/bench $(PYTHON)

LINK_WALKER_TEST = mkdir -p $(@D) && $(CC) $(CFLAGS) -shared $(ALL_LDFLAGS) -o $@ $^ $(LIBS)
$(BUILD)/walker/lib%.so: $(BUILD)/obj/tests/walker/%.o $(BUILD)/libmodules.a
	$(LINK_WALKER_TEST)
$(BUILD)/walker/lib%.so: $(BUILD)/obj/platform/arch/$(ARCH)/tests/%.o $(BUILD)/libmodules.a
	$(LINK_WALKER_TEST)

PROBES := $(BUILD)/walker/handler_clock.so $(BUILD)/walker/usage_log.so
$(BUILD)/walker/usage_log.so: PROBE_FLAGS := -Wl,-z,initfirst
$(PROBES): $(BUILD)/walker/%.so: tests/bench/%.c
	@mkdir -p $(@D)
	$(CC) -O2 -D_GNU_SOURCE -shared -fPIC $(PROBE_FLAGS) -o $@ $<

.PHONY: accuracy accuracy-arm accuracy-inlining jdks stress bench
accuracy: all $(BUILD)/walker/libpingpong.so
	$(MEASURE) tests/bench/accuracy.py table $(ARGS)
	$(MEASURE) tests/bench/inlining.py

accuracy-arm: all release
	$(MEASURE) tests/bench/emulated.py $(ARGS)

accuracy-inlining: all
	$(MEASURE) tests/bench/inlining.py $(ARGS)

jdks: all $(BUILD)/walker/libpingpong.so
	$(MEASURE) tests/bench/accuracy.py jdks $(ARGS)

stress: all $(BUILD)/walker/libpingpong.so
	$(MEASURE) tests/bench/accuracy.py stress $(ARGS)

bench: all $(PROBES)
	$(MEASURE) -m cost $(ARGS)

# How many busy cores the consumer keeps up with.
.PHONY: bench-cores
bench-cores: all $(BUILD)/replay/libsigwalk.so
	$(MEASURE) tests/bench/cores.py $(ARGS)

$(BUILD)/replay/libsigwalk.so: $(LIBRARY_PARTS) $(BUILD)/obj/tests/bench/replay.o
	@mkdir -p $(@D)
	$(LINK_LIBRARY) -Wl,--wrap=ringbuf_drain
