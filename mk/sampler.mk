# The sampler's test hosts, the rings under ThreadSanitizer, `make bench-threads` and `make torture`.
SAMPLER_HOSTS := $(patsubst tests/hosts/%.c,$(BUILD)/hosts/%,$(wildcard tests/hosts/*.c))
TEST_PRODUCTS += $(SAMPLER_HOSTS) $(BUILD)/tsan/ringbuf_test

$(SAMPLER_HOSTS): $(BUILD)/hosts/%: $(BUILD)/obj/tests/hosts/%.o
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -pthread -Wl,-z,now -o $@ $^

$(BUILD)/tsan/ringbuf_test: tests/unit/ringbuf_test.c tests/unit/main.c $(wildcard ringbuf/*)
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) -fsanitize=thread -o $@ $(filter %.c,$^) $(shell pkg-config --libs check)
