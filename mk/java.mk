# The Java class, for Java 8 and later, and `make bench-yield`.
PRODUCTS += $(BUILD)/sigwalk.jar
# JDK 8 has no --release.
JAVA_8 = $(if $(wildcard $(JDK)/lib/modules),--release 8)

$(BUILD)/sigwalk.jar: $(wildcard java/sigwalk/*.java)
	@rm -rf $(BUILD)/java && mkdir -p $(BUILD)/java
	$(JDK)/bin/javac $(JAVA_8) -Xlint:all,-options $(if $(CI),-Werror) -d $(BUILD)/java $^
	$(JDK)/bin/jar cf $@ -C $(BUILD)/java .

.PHONY: bench-yield
bench-yield: all
	SIGWALK_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests/e2e $(PYTHON) bench/virtual_yield.py
