# The Java walker's test libraries, and the measurements beside async-profiler.
# PEER=/path/to/libasyncProfiler.so adds the peer; ARGS are passed on, such as ARGS='--seconds 10'.
TEST_PRODUCTS += $(patsubst %,$(BUILD)/walker/lib%.so,pingpong wild_walks single_steps) \
	$(BUILD)/walker/handler_clock.so
MEASURE = PEER=$(abspath $(PEER)) SIGWALK_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests/e2e $(PYTHON)

$(BUILD)/walker/lib%.so: $(BUILD)/obj/tests/walker/%.o $(BUILD)/libmodules.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -shared $(ALL_LDFLAGS) -o $@ $^ $(LIBS)

$(BUILD)/walker/handler_clock.so: bench/handler_clock.c
	@mkdir -p $(@D)
	$(CC) -O2 -D_GNU_SOURCE -shared -fPIC -o $@ $<

.PHONY: accuracy accuracy-inlining jdks stress bench
accuracy: all $(BUILD)/walker/libpingpong.so
	$(MEASURE) bench/accuracy.py table $(ARGS)
	$(MEASURE) bench/inlining.py

accuracy-inlining: all
	$(MEASURE) bench/inlining.py $(ARGS)

jdks: all $(BUILD)/walker/libpingpong.so
	$(MEASURE) bench/accuracy.py jdks $(ARGS)

stress: all $(BUILD)/walker/libpingpong.so
	$(MEASURE) bench/accuracy.py stress $(ARGS)

bench: all $(BUILD)/walker/handler_clock.so
	$(MEASURE) bench/cost.py $(ARGS)
