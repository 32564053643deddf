# Agents that use api/include/sigwalk_asgct.h as an outsider would, and one that spoils a JVM.
EXAMPLES := $(BUILD)/examples/libcallers.so
TEST_PRODUCTS += $(EXAMPLES) $(BUILD)/agents/libcompare.so $(BUILD)/agents/libspoil.so
LINK_AGENT = $(CC) $(ALL_CFLAGS) -shared -Wl,-z,now,--as-needed,-rpath,'$$ORIGIN/..' \
	-o $@ $< -L$(BUILD) -lsigwalk

.PHONY: examples
examples: $(EXAMPLES)

$(BUILD)/examples/lib%.so: api/examples/%.c api/include/sigwalk_asgct.h | $(BUILD)/libsigwalk.so
	@mkdir -p $(@D)
	$(LINK_AGENT)

$(BUILD)/agents/lib%.so: tests/agents/%.c api/include/sigwalk_asgct.h | $(BUILD)/libsigwalk.so
	@mkdir -p $(@D)
	$(LINK_AGENT)
