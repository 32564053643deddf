# The assembler embeds the page's files, so the compiler does not list them as prerequisites.
$(BUILD)/obj/formats/page/html.o: $(wildcard formats/page/web/*)

# `view` reads its token as `listen` does.
$(BUILD)/sigwalk $(BUILD)/libcommand.a: $(call objects,agent/net/secret.c)

# Debian has no driver for Firefox.
GECKODRIVER ?= $(SYSROOTS)/geckodriver/bin/geckodriver
%/geckodriver/bin/geckodriver:
	micromamba create -y -q -p $*/geckodriver -c conda-forge --no-deps geckodriver
.PHONY: geckodriver
geckodriver: $(GECKODRIVER)

.PHONY: bench-reports bench-day bench-page bench-spans
bench-reports bench-day: bench-%: all
	SIGWALK_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests/e2e $(PYTHON) tests/bench/$*.py $(ARGS)
bench-page bench-spans: bench-%: all $(GECKODRIVER)
	SIGWALK_BUILD=$(abspath $(BUILD)) GECKODRIVER=$(GECKODRIVER) PYTHONPATH=tests/e2e $(PYTHON) tests/bench/$*.py

.PHONY: bench-formats
bench-formats: all $(BUILD)/native/ten_parts
	CONVERTER=$(abspath $(CONVERTER)) $(MEASURE) tests/bench/formats.py $(ARGS)
