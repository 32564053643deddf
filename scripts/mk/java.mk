# sigwalk.jar, for Java 8 and later; `make install-maven`; and the benchmarks of Java's events and spans.
PRODUCTS += $(BUILD)/sigwalk.jar
# JDK 8 has no --release.
JAVA_8 = $(if $(wildcard $(JDK)/lib/modules),--release 8)
JAVAC = $(JDK)/bin/javac $(JAVA_8) -Xlint:all,-options $(if $(CI),-Werror)
# Class paths. ASM goes into the jar; JUnit is only compiled against.
ASM_JARS ?= /usr/share/java/asm.jar:/usr/share/java/asm-commons.jar
ASM_LICENCE ?= /usr/share/doc/libasm-java/copyright
JUNIT_JARS ?= $(subst $() ,:,$(patsubst %,/usr/share/java/%.jar,junit-jupiter-api junit-platform-commons apiguardian-api))
MAVEN_REPOSITORY ?= $(HOME)/.m2/repository
JAVA_SOURCES := $(shell find api/java api/hooks -name '*.java')
MAKE_JAR = $(PYTHON) scripts/make-jar.py
# A compiler for another processor knows its own.
OBJCOPY ?= $(shell $(CC) -print-prog-name=objcopy)

$(BUILD)/java/sigwalk/hooks: $(JAVA_SOURCES) scripts/Shade.java
	@rm -rf $(BUILD)/java $(BUILD)/unshaded && mkdir -p $(BUILD)/unshaded $(BUILD)/shade
	$(JAVAC) -Xlint:-path -cp $(ASM_JARS):$(JUNIT_JARS) -d $(BUILD)/unshaded $(JAVA_SOURCES)
	$(JAVAC) -Xlint:-path,-deprecation -cp $(ASM_JARS) -d $(BUILD)/shade scripts/Shade.java
	$(JDK)/bin/java -cp $(ASM_JARS):$(BUILD)/shade Shade $(BUILD)/unshaded $(ASM_JARS) $(BUILD)/java
	install -Dm644 $(ASM_LICENCE) $(BUILD)/java/META-INF/licences/asm.txt

$(BUILD)/jar/lib/%.so: $(BUILD)/%.so
	@mkdir -p $(@D)
	$(OBJCOPY) --strip-debug $< $@

$(BUILD)/sigwalk.jar: $(BUILD)/java/sigwalk/hooks $(BUILD)/jar/lib/libsigwalk.so $(BUILD)/jar/lib/libsigwalk-net.so \
		scripts/make-jar.py
	$(MAKE_JAR) jar $@ $(VERSION) $(BUILD)/java $(ARCH)=$(BUILD)/jar/lib

$(BUILD)/jar/sources.jar: $(JAVA_SOURCES)
	@mkdir -p $(@D)
	$(JDK)/bin/jar cf $@ -C api/java . -C api/hooks .

$(BUILD)/jar/javadoc.jar: $(BUILD)/java/sigwalk/hooks
	@rm -rf $(BUILD)/jar/javadoc
	$(JDK)/bin/javadoc -quiet -notimestamp -Xdoclint:all,-missing -cp $(BUILD)/unshaded:$(JUNIT_JARS) -d $(BUILD)/jar/javadoc \
		api/java/sigwalk/Sigwalk.java $(wildcard api/java/sigwalk/junit/*.java)
	$(JDK)/bin/jar cf $@ -C $(BUILD)/jar/javadoc .

.PHONY: install-maven
MAVEN_EXTRAS = $(BUILD)/jar/sources.jar $(BUILD)/jar/javadoc.jar
install-maven: $(BUILD)/sigwalk.jar $(MAVEN_EXTRAS)
	$(MAKE_JAR) maven '$(MAVEN_REPOSITORY)' $(VERSION) $^

# The assembler embeds this class in the library.
$(BUILD)/obj/jvm/trial.o: $(BUILD)/trial/sigwalk/Trial.class
$(BUILD)/obj/jvm/trial.o: ALL_CFLAGS += -Wa,-I$(BUILD)/trial
$(BUILD)/trial/sigwalk/Trial.class: jvm/Trial.java
	@mkdir -p $(BUILD)/trial
	$(JAVAC) -d $(BUILD)/trial $<

.PHONY: bench-agent bench-garbage bench-yield
bench-agent: all
	$(MEASURE) tests/bench/agent.py $(ARGS)

bench-garbage: all
	$(MEASURE) tests/bench/garbage.py $(ARGS)

bench-yield: all
	SIGWALK_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests/e2e $(PYTHON) tests/bench/virtual_yield.py
