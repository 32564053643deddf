# `make test` runs everything; `make check ONLY='text ...'` runs the tests whose names hold a text.
UNIT_SOURCES = $(wildcard tests/unit/*_test.c platform/arch/$(ARCH)/tests/*_test.c)
CHECK_LIBS ?= $(shell pkg-config --libs check)
SANITIZE := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all
JOBS := -j$(shell nproc)

.PHONY: test check unit-tests unit-programs lint format

test:
	scripts/install-packages build test release
	$(MAKE) check

check:
	$(MAKE) $(JOBS) test-products unit-tests release
	SIGWALK_BUILD=$(abspath $(BUILD)) SYSROOTS=$(SYSROOTS) GECKODRIVER=$(GECKODRIVER) \
		$(PYTHON) tests/run.py $(ONLY)

unit-tests:
	$(MAKE) BUILD=$(BUILD)/asan CFLAGS='$(SANITIZE)' unit-programs

unit-programs: $(addprefix $(BUILD)/unit/,$(basename $(notdir $(UNIT_SOURCES))))

LINK_UNIT = mkdir -p $(@D) && $(CC) $(CFLAGS) $(ALL_LDFLAGS) -o $@ $(filter %.o,$^) $(filter %.a,$^) \
	$(LIBS) $(CHECK_LIBS)
$(BUILD)/unit/%: $(BUILD)/obj/tests/unit/%.o $(BUILD)/obj/tests/unit/main.o $(BUILD)/libmodules.a
	$(LINK_UNIT)
$(BUILD)/unit/%: $(BUILD)/obj/platform/arch/$(ARCH)/tests/%.o $(BUILD)/obj/tests/unit/main.o $(BUILD)/libmodules.a
	$(LINK_UNIT)

lint: | $(GENERATED)
	$(PYTHON) scripts/check-layers.py $(LAYERS)
	scripts/lint -std=c11 $(INCLUDES) $(DEFINES)

format:
	git ls-files -co --exclude-standard '*.c' '*.h' '*.cpp' | xargs clang-format -i
