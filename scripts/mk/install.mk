# `make install` (PREFIX, DESTDIR), `make uninstall`, `make dist` and `make demo`.
PREFIX ?= /usr/local
DIST := sigwalk-$(VERSION)-linux-$(shell uname -m)
DEMO_SECONDS ?= 10

# Quoted, so that it may hold spaces. The program finds the libraries in ../lib.
root = '$(DESTDIR)$(PREFIX)'

.PHONY: install uninstall dist demo

$(BUILD)/sigwalk.1: $(BUILD)/sigwalk scripts/make-manual.py
	$(PYTHON) scripts/make-manual.py $(RUN) $< >$@

$(BUILD)/sigwalk.pc: scripts/packaging/sigwalk.pc.in Makefile
	@mkdir -p $(@D)
	sed 's/@VERSION@/$(VERSION)/' $< >$@

install: all $(BUILD)/sigwalk.1 $(BUILD)/sigwalk.pc
	install -Dt $(root)/bin $(BUILD)/sigwalk
	install -Dm644 -t $(root)/lib $(filter %.so,$(PRODUCTS))
	$(if $(filter %.jar,$(PRODUCTS)),install -Dm644 -t $(root)/share/java $(filter %.jar,$(PRODUCTS)))
	install -Dm644 -t $(root)/include $(wildcard api/include/*.h)
	install -Dm644 -t $(root)/lib/pkgconfig $(BUILD)/sigwalk.pc
	install -Dm644 -t $(root)/share/man/man1 $(BUILD)/sigwalk.1
	install -Dm644 scripts/packaging/completion.bash $(root)/share/bash-completion/completions/sigwalk
	install -Dm644 -t $(root)/share/doc/sigwalk $(wildcard README.md CHANGELOG.md LICENSE*)
	for page in $(wildcard docs/*.* docs/*/*); do install -Dm644 $$page $(root)/share/doc/sigwalk/$$page; done
	install -Dm644 -t $(root)/share/doc/sigwalk/examples $(wildcard api/examples/*)

uninstall:
	cd $(root) && rm -rf bin/sigwalk lib/libsigwalk*.so share/java/sigwalk*.jar $(patsubst api/%,%,$(wildcard api/include/*.h)) \
		lib/pkgconfig/sigwalk.pc share/man/man1/sigwalk.1 \
		share/bash-completion/completions/sigwalk share/doc/sigwalk

dist:
	rm -rf $(BUILD)/dist
	$(MAKE) install DESTDIR= PREFIX=$(BUILD)/dist/$(DIST)
	scripts/bundle-libraries $(BUILD)/dist/$(DIST)
	tar -C $(BUILD)/dist --owner=0 --group=0 --sort=name -czf $(BUILD)/$(DIST).tar.gz $(DIST)
	@echo "Wrote $(BUILD)/$(DIST).tar.gz"

demo:
	@scripts/install-packages build
	@echo "Building sigwalk"
	@$(MAKE) -s $(JOBS) all
	@scripts/demo $(BUILD) $(DEMO_SECONDS)
