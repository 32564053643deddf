# The plug-in for `listen`, `push` and `otlp`, which alone links libcurl and libmicrohttpd.
PRODUCTS += $(BUILD)/libsigwalk-net.so
GENERATED += $(BUILD)/gen/push.pb-c.h $(BUILD)/gen/otlp.pb-c.h
NET_SOURCES := $(wildcard agent/net/*.c) $(BUILD)/gen/push.pb-c.c $(BUILD)/gen/otlp.pb-c.c

$(BUILD)/libsigwalk-net.so: $(call objects,$(NET_SOURCES) $(PRIVATE_SOURCES)) $(BUILD)/libmodules.a
	$(CC) $(CFLAGS) -shared -Wl,-z,nodelete,-z,defs,-soname,$(@F) $(LIBRARY_LDFLAGS) $(ALL_LDFLAGS) -o $@ \
		$(filter %.o,$^) $(filter %.a,$^) $(LIBS) -lcurl -lmicrohttpd

$(BUILD)/unit/net_test: $(call objects,agent/net/access.c agent/net/chunk.c agent/net/secret.c agent/net/pyroscope.c $(BUILD)/gen/push.pb-c.c)
