# `make test` runs everything; `make check ONLY='text ...'` runs the tests whose names hold a text.
UNIT_TESTS = $(patsubst tests/unit/%.c,%,$(wildcard tests/unit/*_test.c))
SANITIZE := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all
JOBS := -j$(shell nproc)

.PHONY: test check unit-tests unit-programs lint format

test:
	scripts/install-packages build test
	$(MAKE) check

check:
	$(MAKE) $(JOBS) test-products unit-tests
	SIGWALK_BUILD=$(abspath $(BUILD)) $(PYTHON) tests/run.py $(ONLY)

unit-tests:
	$(MAKE) BUILD=$(BUILD)/asan CFLAGS='$(SANITIZE)' unit-programs

unit-programs: $(UNIT_TESTS:%=$(BUILD)/unit/%)

$(BUILD)/unit/%: $(BUILD)/obj/tests/unit/%.o $(BUILD)/obj/tests/unit/main.o $(BUILD)/libmodules.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(ALL_LDFLAGS) -o $@ $^ $(LIBS) $(shell pkg-config --libs check)

lint: | $(GENERATED)
	$(PYTHON) scripts/check-layers.py $(MODULES) net agent cli
	scripts/lint -std=c11 $(INCLUDES) $(DEFINES)

format:
	git ls-files -co --exclude-standard '*.c' '*.h' '*.cpp' | xargs clang-format -i
