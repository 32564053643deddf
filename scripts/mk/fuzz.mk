# `make fuzz` runs each tests/fuzz/NAME_fuzz.c under libFuzzer, one after another; `make fuzz-NAME`
# runs one. Inputs start from tests/fuzz/seeds/NAME/, if there is one. Findings go to $(BUILD)/fuzz.
FUZZ_SECONDS ?= 600
FUZZERS = $(patsubst tests/fuzz/%_fuzz.c,%,$(wildcard tests/fuzz/*_fuzz.c))
FUZZ_CFLAGS := -O1 -g -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all

.PHONY: fuzz
fuzz:
	scripts/install-packages build lint
	$(MAKE) -j1 $(FUZZERS:%=fuzz-%)

fuzz-%: tests/fuzz/%_fuzz.c
	$(MAKE) BUILD=$(BUILD)/fuzz CC=clang CFLAGS='$(FUZZ_CFLAGS)' $(BUILD)/fuzz/$*_fuzz
	@mkdir -p $(BUILD)/fuzz/corpus/$*
	$(BUILD)/fuzz/$*_fuzz -max_total_time=$(FUZZ_SECONDS) -timeout=60 \
		-artifact_prefix=$(BUILD)/fuzz/$*- $(BUILD)/fuzz/corpus/$* $(wildcard tests/fuzz/seeds/$*)

$(BUILD)/%_fuzz: $(BUILD)/obj/tests/fuzz/%_fuzz.o $(BUILD)/libmodules.a
	$(CC) $(CFLAGS) -fsanitize=fuzzer -pthread -o $@ $(filter %.o,$^) $(filter %.a,$^) $(LIBS)

$(BUILD)/small_fuzz: $(call objects,cli/report/moment.c agent/net/access.c agent/net/secret.c agent/net/otel_settings.c \
	agent/net/otlp_dictionary.c $(BUILD)/gen/otlp.pb-c.c)

$(BUILD)/command_fuzz: LIBS += -Wl,--wrap=exit
$(BUILD)/command_fuzz: $(call objects,cli/arguments.c cli/process_arguments.c cli/process_name.c cli/report/arguments.c \
	cli/report/moment.c cli/progress.c)

# The JFR fuzzer starts from a file of ours and one of the JDK's.
fuzz-jfr: $(BUILD)/fuzz/corpus/jfr/ours.jfr $(BUILD)/fuzz/corpus/jfr/jdk.jfr

$(BUILD)/fuzz/corpus/jfr/ours.jfr: | $(BUILD)/libsigwalk.so
	@mkdir -p $(@D)
	$(JDK)/bin/java -agentpath:$(abspath $|)=event=cpu+wall+alloc+lock,out=$@ -version

$(BUILD)/fuzz/corpus/jfr/jdk.jfr:
	@mkdir -p $(@D)
	$(JDK)/bin/java -XX:StartFlightRecording=settings=profile,filename=$@ tests/workloads/AllocSites.java 1

fuzz-ddr: $(if $(OPENJ9_HOME),$(BUILD)/fuzz/corpus/ddr/j9ddr.dat)

$(BUILD)/fuzz/corpus/ddr/j9ddr.dat:
	install -D -m 644 $(firstword $(wildcard $(OPENJ9_HOME)/lib/*/j9ddr.dat)) $@
