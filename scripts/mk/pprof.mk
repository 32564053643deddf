# The pprof messages are generated from the schema that Debian ships.
PROFILE_PROTO ?= /usr/share/gocode/src/github.com/google/pprof/proto/profile.proto
GENERATED += $(BUILD)/gen/profile.pb-c.h $(BUILD)/gen/spans.pb-c.h $(BUILD)/gen/pauses.pb-c.h
GENERATED_SOURCES += $(BUILD)/gen/profile.pb-c.c $(BUILD)/gen/spans.pb-c.c $(BUILD)/gen/pauses.pb-c.c

vpath %.proto $(dir $(PROFILE_PROTO)) pprof agent/net
$(BUILD)/gen/%.pb-c.c $(BUILD)/gen/%.pb-c.h: %.proto
	@mkdir -p $(@D)
	protoc-c --c_out=$(@D) --proto_path=$(<D) $(<F)
