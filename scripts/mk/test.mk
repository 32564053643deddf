# `make test` runs what Debian's packages allow, and `make test-all` the rest too.
# `make check ONLY='text ...'` runs the tests whose names hold a text, and builds only what they need.
UNIT_SOURCES = $(wildcard tests/unit/*_test.c platform/arch/$(ARCH)/tests/*_test.c)
CHECK_LIBS ?= $(shell pkg-config --libs check)
SANITIZE := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all
JOBS := -j$(shell nproc)
RUN_TESTS = SIGWALK_BUILD=$(abspath $(BUILD)) SYSROOTS=$(SYSROOTS) GECKODRIVER=$(GECKODRIVER) \
	$(PYTHON) tests/run.py $(SCOPE) $(ONLY)
UNITS ?= $(basename $(notdir $(UNIT_SOURCES)))

.PHONY: test test-all check unit-modules unit-tests unit-programs lint format

# The build needs none of the tests' packages, so it goes on while they arrive.
test:
	@scripts/install-packages build
	@echo "Building sigwalk"
	@$(MAKE) -s $(JOBS) all $(if $(ONLY),,unit-modules) & \
		scripts/install-packages test; status=$$?; wait $$! && exit $$status
	@$(MAKE) -s check SCOPE=--scope=debian

test-all: test
	@scripts/install-packages release test-all
	@scripts/install-jdks
	@$(MAKE) -s check SCOPE=--scope=rest

check:
	@echo "Building what the tests need"
	@$(RUN_TESTS) --goals | xargs -r -d '\n' $(MAKE) -s $(JOBS)
	@$(RUN_TESTS)

# For tests/suites.py, which does not know how BUILD is spelt.
built/%: $(BUILD)/% ;

MAKE_SANITIZED = $(MAKE) BUILD=$(BUILD)/asan CFLAGS='$(SANITIZE)'
unit-modules:
	+$(MAKE_SANITIZED) $(BUILD)/asan/libmodules.a

unit-tests:
	+$(MAKE_SANITIZED) unit-programs

unit-programs: $(UNITS:%=$(BUILD)/unit/%)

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
