# `make release` writes a tarball for each processor and a Maven repository into build/release, and `make deb` packages.
# ARCHES narrows them. What they are built against is kept in SYSROOTS.
ARCHES ?= x86_64 aarch64
SYSROOTS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/sigwalk
RELEASES := $(BUILD)/release

.PHONY: release deb release-tools release-tree
release: $(ARCHES:%=release-for-%) $(MAVEN_EXTRAS)
	rm -rf $(RELEASES)/maven
	$(MAKE_JAR) jar $(RELEASES)/sigwalk.jar $(VERSION) $(BUILD)/java \
		$(foreach arch,$(ARCHES),$(arch)=$(RELEASES)/$(arch)/sigwalk-$(VERSION)-linux-$(arch)/lib)
	$(MAKE_JAR) maven $(RELEASES)/maven $(VERSION) $(RELEASES)/sigwalk.jar $(MAVEN_EXTRAS)
	cd $(RELEASES) && sha256sum sigwalk-*.tar.?z >SHA256SUMS
	@echo "Wrote $(ARCHES:%=$(RELEASES)/sigwalk-$(VERSION)-linux-%.tar.gz)"

release-tools:
	scripts/install-packages build release
	for arch in $(ARCHES); do scripts/install-sysroot $$arch $(SYSROOTS)/$$arch || exit; done

# GOALS may name other targets of that build.
release-for-%: release-tools
	$(MAKE) $(if $(filter -j%,$(MAKEFLAGS)),,$(JOBS)) BUILD=$(RELEASES)/$* ARCH=$* CC=$*-linux-gnu-gcc \
		AR=$*-linux-gnu-ar CFLAGS=-O2 SYSROOT=$(SYSROOTS)/$* $(or $(GOALS),release-tree)
	find $(RELEASES) -maxdepth 1 -name 'sigwalk-*.tar.?z' ! -name 'sigwalk-$(VERSION)-*' -delete

deb: release
	for arch in $(ARCHES); do scripts/make-deb $(RELEASES)/sigwalk-$(VERSION)-linux-$$arch.tar.gz || exit; done

ifdef SYSROOT
OLD_LIBC := --sysroot=$(SYSROOT)/libc -B$(SYSROOT)/libc/usr/lib64 -L$(SYSROOT)/libc/usr/lib64 -L$(SYSROOT)/libc/lib64
# Without inline functions in its headers, the same objects serve glibc 2.17, musl and the static command.
ALL_CFLAGS += -nostdinc -isystem $(SYSROOT)/include -isystem $(shell $(CC) -print-file-name=include) \
	-isystem $(SYSROOT)/libc/usr/include -D__NO_INLINE__ -ffile-prefix-map=$(CURDIR)=. \
	-ffile-prefix-map=$(SYSROOT)=sysroot -ffile-prefix-map=$(JDK)=jdk $(BRANCH_PROTECTION_$(ARCH))
BRANCH_PROTECTION_aarch64 := -mbranch-protection=pac-ret
LIBS := -L$(SYSROOT)/lib -lprotobuf-c -lz -liberty -lurcu-cds -lm -ldl -lrt
$(BUILD)/libsigwalk.so: $(call objects,platform/os/release/glibc_only.c)
$(BUILD)/libsigwalk-net.so: $(call objects,platform/os/release/glibc_only.c platform/os/release/unused.c)
LIBRARY_LDFLAGS := $(OLD_LIBC) -Wl,--allow-shlib-undefined
COMMAND_LDFLAGS := -static-pie -Wl,--wrap=dlopen,--wrap=getpwuid
$(BUILD)/sigwalk: $(call objects,platform/os/release/static_command.c)
RUN := $(if $(filter $(ARCH),$(shell uname -m)),,qemu-$(ARCH)-static)

# For the unit tests, which link with the compiler's own C library. CHECK_ROOT has Debian's package of Check.
$(call objects,$(wildcard tests/unit/*.c platform/arch/*/tests/*.c)): ALL_CFLAGS = -std=c11 -Wall -Wextra $(INCLUDES) $(DEFINES) \
	-isystem $(SYSROOT)/include -idirafter $(CHECK_ROOT)/usr/include -pthread -fPIC -O1 -g
CHECK_LIBS = $(addprefix $(CHECK_ROOT)/usr/lib/$(ARCH)-linux-gnu/,libcheck_pic.a libsubunit.a) -lm

$(BUILD)/libagent.a: $(call objects,$(AGENT_SOURCES) platform/os/release/glibc_only.c)
$(BUILD)/libcommand.a: $(call objects,$(COMMAND_SOURCES) platform/os/release/static_command.c)

release-tree: TREE = $(abspath $(BUILD))/sigwalk-$(VERSION)-linux-$(ARCH)
release-tree: all $(BUILD)/sigwalk.1 $(BUILD)/libagent.a $(BUILD)/libcommand.a
	rm -rf $(TREE)
	$(MAKE) install DESTDIR= PREFIX=$(TREE)
	$(PYTHON) scripts/package-release.py $(TREE) $(SYSROOT) $(BUILD)/..
endif
