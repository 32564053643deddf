# Native programs for the tests to profile, and two that check the native walker from inside.
NATIVE := $(BUILD)/native
NATIVE_FLAGS := -O2 -g -Wall -fomit-frame-pointer -pthread -D_GNU_SOURCE
NATIVE_WORKLOADS := $(addprefix $(NATIVE)/,native_churn exception_storm rust_mix cancelling_host \
	busy_handler plugin_churn unsuspecting leaky mapper contended holders ten_parts libplugin-a.so libplugin-b.so libeager.so)
TEST_PRODUCTS += $(NATIVE_WORKLOADS) $(NATIVE)/compare_rules
ifeq ($(ARCH),x86_64)
TEST_PRODUCTS += $(addprefix $(NATIVE)/,single_step libscenes.so libscenes-lld.so)
endif

$(NATIVE)/%: tests/workloads/native/%.c
	@mkdir -p $(@D)
	$(CC) $(NATIVE_FLAGS) -o $@ $<

$(NATIVE)/%: tests/workloads/native/%.cpp
	@mkdir -p $(@D)
	$(CXX) $(NATIVE_FLAGS) -o $@ $<

$(NATIVE)/%: tests/workloads/native/%.rs
	@mkdir -p $(@D)
	MAKEFLAGS= rustc -O --edition 2021 -o $@ $<

$(NATIVE)/ten_parts: NATIVE_FLAGS += -fno-ipa-icf
$(NATIVE)/libplugin-a.so: NATIVE_FLAGS += -DBURN=burn_a -DFRAME_BYTES=256
$(NATIVE)/libplugin-b.so: NATIVE_FLAGS += -DBURN=burn_b -DFRAME_BYTES=512
$(NATIVE)/libplugin-%.so: tests/workloads/native/plugin.c
	@mkdir -p $(@D)
	$(CC) $(NATIVE_FLAGS) -shared -fPIC -o $@ $<

$(NATIVE)/libeager.so: tests/workloads/native/eager_library.c
	@mkdir -p $(@D)
	$(CC) $(NATIVE_FLAGS) -shared -fPIC -o $@ $<

$(NATIVE)/libscenes-lld.so: NATIVE_FLAGS += -fuse-ld=lld -fno-omit-frame-pointer
$(NATIVE)/libscenes.so $(NATIVE)/libscenes-lld.so: platform/arch/x86_64/tests/scenes.cpp
	@mkdir -p $(@D)
	$(CXX) $(NATIVE_FLAGS) -shared -fPIC -Wl,-z,lazy -o $@ $<

$(NATIVE)/single_step: $(BUILD)/obj/platform/arch/x86_64/tests/single_step.o
$(NATIVE)/compare_rules: $(BUILD)/obj/tests/native/compare_rules.o
$(NATIVE)/single_step $(NATIVE)/compare_rules: $(BUILD)/libmodules.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(ALL_LDFLAGS) -o $@ $(filter %.o,$^) $(filter %.a,$^) $(LIBS)

.PHONY: bench-native native-soak
bench-native: $(PRODUCTS) $(NATIVE_WORKLOADS) $(BUILD)/hosts/forking
	$(MEASURE) tests/bench/native.py $(ARGS)

native-soak: $(PRODUCTS) $(NATIVE_WORKLOADS)
	SIGWALK_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests/e2e $(PYTHON) tests/bench/native_soak.py

# The ELF fuzzer starts from small libraries whose files are laid out as they are in memory.
ELF_SEEDS := $(addprefix $(BUILD)/fuzz/corpus/elf/,seed debug-frame no-index)
fuzz-elf: $(ELF_SEEDS)
$(BUILD)/fuzz/corpus/elf/debug-frame: SEED_FLAGS := -g1 -fno-asynchronous-unwind-tables
$(BUILD)/fuzz/corpus/elf/no-index: SEED_FLAGS := -Wl,--no-eh-frame-hdr
$(ELF_SEEDS): tests/workloads/native/plugin_churn.c
	@mkdir -p $(@D)
	$(CC) -O2 -shared -fPIC $(SEED_FLAGS) \
		-Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=16,-z,common-page-size=16 -o $@ $<
