# Links sigwalk again, with libraries of your own. Replace an archive here, such as liburcu-cds.a, and run `make`.
# The command takes the compiler's own static C library.
LIBS := -L. -lprotobuf-c -lz -liberty -lurcu-cds -lm -ldl -lrt
LINK = $(CC) -pthread -Wl,-z,now,-z,relro,--gc-sections,--as-needed $(LDFLAGS) -o $@

all: libsigwalk.so sigwalk

# The entry points are in libagent.a and libmodules.a, and the map hides the rest.
libsigwalk.so: $(wildcard *.a)
	$(LINK) -shared -Wl,-z,nodelete,-soname,$@,--version-script=exports.map \
		-Wl,--exclude-libs,libprotobuf-c.a:libz.a:libiberty.a:liburcu-cds.a \
		-Wl,--whole-archive libagent.a libmodules.a -Wl,--no-whole-archive $(LIBS)

sigwalk: $(wildcard *.a)
	$(LINK) -static-pie -Wl,--wrap=dlopen,--wrap=getpwuid \
		-Wl,--whole-archive libcommand.a -Wl,--no-whole-archive libmodules.a -ldw -lelf -llzma -lbz2 -ldeflate -lzstd \
		-Wl,--wrap=dwarf_begin_elf,--wrap=open $(LIBS)
