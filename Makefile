# `make` builds and installs nothing. Further targets are in scripts/mk/.
VERSION := 0.5.0
BUILD ?= build
# For its headers and javac: 17 or later.
JDK := $(shell JDKS= scripts/find-jdks | tail -n 1)
PYTHON ?= /usr/bin/python3
CFLAGS ?= -O2 -g
ARCH := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine 2>/dev/null)))

INCLUDES = -I. -I$(BUILD)/gen -isystem $(JDK)/include -isystem $(JDK)/include/linux
# Fortified, asprintf would be a call that uses the host's allocator.
DEFINES := -D_GNU_SOURCE -U_FORTIFY_SOURCE -include platform/os/backports.h -DSIGWALK_VERSION='"$(VERSION)"'
ALL_CFLAGS = -std=c11 -Wall -Wextra $(if $(CI),-Werror) $(INCLUDES) $(DEFINES) -pthread -fPIC \
	-fvisibility=hidden -ffunction-sections -fdata-sections $(CFLAGS)
# Signal-context code: no jump tables, so that the call graph can be followed in the binary.
SIGNAL_CFLAGS := -fno-jump-tables -fno-stack-protector
# -z now: lazy binding would enter the loader from a handler. Old dtags: our search path then
# serves the libraries that our libraries need.
ALL_LDFLAGS = -pthread -Wl,-z,now,-z,relro,--gc-sections,--as-needed,--exclude-libs,ALL \
	-Wl,--disable-new-dtags $(LDFLAGS)
LIBRARY_LDFLAGS := -Wl,-rpath,'$$ORIGIN'
COMMAND_LDFLAGS := -Wl,-rpath,'$$ORIGIN:$$ORIGIN/../lib'
LIBS := -l:libprotobuf-c.a -l:libz.a -liberty -lurcu-cds -lm
COMMAND_LIBS := -l:libdw.a -l:libelf.a -l:liblzma.a -l:libbz2.a -l:libdeflate.a -l:libzstd.a \
	-Wl,--wrap=dwarf_begin_elf,--wrap=open

# In dependency order: a folder uses only those before it.
LAYERS := platform/base platform/arch platform/os ringbuf pprof consumer/log formats control/options control agent/store walker \
	sampler asgct jvm consumer agent/stream agent/sinks agent/engine agent/net agent cli
# What the library, the plug-in, the command and the tests draw on.
MODULES := platform/base platform/arch platform/arch/$(ARCH) platform/arch/$(ARCH)/steps platform/os ringbuf pprof \
	formats formats/* control control/* walker walker/* sampler asgct jvm consumer consumer/* \
	agent/store agent/stream agent/sinks agent/engine
MODULE_SOURCES := $(wildcard $(MODULES:%=%/*.c))
COMMAND_MODULES := $(wildcard cli/attach/*.c cli/report/*.c)
PRIVATE_SOURCES := platform/os/private/stand_ins.c
AGENT_SOURCES := $(wildcard agent/*.c agent/hooks/*.c platform/os/private/*.c)
COMMAND_SOURCES := $(wildcard cli/*.c cli/lines/*.c)
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))

LIBRARY_PARTS = $(call objects,$(filter %.sig.c,$(MODULE_SOURCES)) $(AGENT_SOURCES) $(MODULE_SOURCES) \
	$(GENERATED_SOURCES)) agent/exports.map
# Its own liburcu, which then uses its own heap.
LINK_LIBRARY = $(CC) $(CFLAGS) -shared -Wl,-z,nodelete,-z,defs,-soname,$(@F) \
	-Wl,--version-script=agent/exports.map,--wrap=stderr,--wrap=__fprintf_chk $(LIBRARY_LDFLAGS) $(ALL_LDFLAGS) \
	-o $@ $(filter %.o,$^) -l:liburcu-cds.a $(LIBS)

# The files in scripts/mk/ add to these.
GENERATED :=
GENERATED_SOURCES :=
PRODUCTS := $(BUILD)/libsigwalk.so $(BUILD)/sigwalk
TEST_PRODUCTS :=

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
include $(wildcard scripts/mk/*.mk)

.PHONY: all clean test-products
all: $(PRODUCTS)
test-products: $(PRODUCTS) $(TEST_PRODUCTS)

$(BUILD)/obj/%.o: %.c Makefile | $(GENERATED)
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $(if $(filter %.sig.c,$<),$(SIGNAL_CFLAGS)) -MMD -MP -c -o $@ $<

$(BUILD)/libmodules.a: $(call objects,$(MODULE_SOURCES) $(GENERATED_SOURCES) $(COMMAND_MODULES))
$(BUILD)/%.a:
	@rm -f $@
	$(AR) qcs $@ $^

# nodelete: the handler must outlive any tick.
# Signal-context code is linked side by side, so that a handler touches few pages.
$(BUILD)/libsigwalk.so: $(LIBRARY_PARTS)
	$(LINK_LIBRARY)
	$(CHECK_SIGNAL_SAFETY)
	@$(CHECK_IMPORTS)

$(BUILD)/sigwalk: $(call objects,$(COMMAND_SOURCES)) $(BUILD)/libmodules.a
	$(CC) $(CFLAGS) $(COMMAND_LDFLAGS) $(ALL_LDFLAGS) -o $@ $(filter %.o,$^) $(filter %.a,$^) \
		$(COMMAND_LIBS) $(LIBS)

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
