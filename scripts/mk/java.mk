# The Java class, for Java 8 and later, `make bench-garbage` and `make bench-yield`.
PRODUCTS += $(BUILD)/sigwalk.jar
# JDK 8 has no --release.
JAVA_8 = $(if $(wildcard $(JDK)/lib/modules),--release 8)
JAVAC = $(JDK)/bin/javac $(JAVA_8) -Xlint:all,-options $(if $(CI),-Werror)

$(BUILD)/sigwalk.jar: $(wildcard api/java/sigwalk/*.java)
	@rm -rf $(BUILD)/java && mkdir -p $(BUILD)/java
	$(JAVAC) -d $(BUILD)/java $^
	$(JDK)/bin/jar cf $@ -C $(BUILD)/java .

# The assembler embeds this class in the library.
$(BUILD)/obj/jvm/trial.o: $(BUILD)/trial/sigwalk/Trial.class
$(BUILD)/obj/jvm/trial.o: ALL_CFLAGS += -Wa,-I$(BUILD)/trial
$(BUILD)/trial/sigwalk/Trial.class: jvm/Trial.java
	@mkdir -p $(BUILD)/trial
	$(JAVAC) -d $(BUILD)/trial $<

.PHONY: bench-garbage bench-yield
bench-garbage: all
	$(MEASURE) tests/bench/garbage.py $(ARGS)

bench-yield: all
	SIGWALK_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests/e2e $(PYTHON) tests/bench/virtual_yield.py
