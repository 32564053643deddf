# The assembler embeds the page's files, so the compiler does not list them as prerequisites.
$(BUILD)/obj/report/html.o: $(wildcard report/page/*)

.PHONY: bench-reports
bench-reports: all
	SIGWALK_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests/e2e $(PYTHON) bench/reports.py
