#include "walker/native/symbols.h"

#include "platform/base/array.h"
#include "platform/base/hash.h"
#include "platform/base/map.h"
#include "platform/os/dynamic.h"
#include "walker/native/go_table.h"
#include "walker/native/memory.h"
#include "walker/tables.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum {
	MAX_SYMBOLS = 1 << 24,
	MOST_RESERVED = 1 << 17, /* on the file's word alone */
	MAX_STRINGS_KEPT = 128 << 10,
	MAX_DYNAMIC_STRINGS = 64 << 20,
	MAX_ALIASES = 16,
	MAX_SIZE = INT32_MAX,
	CHUNK = 512,
	NAME_PIECE = 256,
};

struct symbols {
	struct symbol *items;
	size_t count, capacity;
	/* The string table: here, or else in the file. */
	char *strings;
	uint64_t strings_at, strings_size;
	char *path;
	uint64_t file_stamp;
	/* Each function that is private to a source file. Once sifted, only those whose name is
	 * also another function's. */
	struct private_function {
		uint32_t start, name, source;
	} * privates;
	size_t private_count, private_capacity;
	bool is_sifted;
	uint32_t source; /* the name of the source file whose symbols are being read */
};

/* A symbol table and its strings, by file offset, or by offset in the image if the file is gone. */
struct layout {
	uint64_t table_at, count, strings_at, strings_size;
};

static bool read_at(const struct elf_file *file, uint64_t at, void *to, size_t size)
{
	return file->fd < 0 ? elf_file_read(file, at, to, size)
			    : elf_read_at(&file->elf, at, to, size);
}

static bool find_section(const struct elf_file *file, uint32_t type, struct layout *layout)
{
	const Elf64_Shdr *table = elf_section_of_type(&file->elf, type);
	const Elf64_Shdr *strings = table ? elf_section(&file->elf, table->sh_link) : NULL;

	if (strings)
		*layout = (struct layout){ table->sh_offset, table->sh_size / sizeof(Elf64_Sym),
					   strings->sh_offset, strings->sh_size };
	return strings;
}

static bool find_loaded_symbols(const struct image *image, struct layout *layout)
{
	struct guard_copies *copies = image->dynamic ? calloc(1, sizeof(*copies)) : NULL;

	if (!copies)
		return false;

	struct guard guard = guard_for_other_thread(copies);
	struct dynamic loaded =
		dynamic_read(&guard, image->base - image->link_base, image->base + image->dynamic);

	*layout =
		(struct layout){ loaded.symbols - image->base,
				 dynamic_symbol_count(&guard, &loaded), loaded.names - image->base,
				 dynamic_value(&guard, &loaded, DT_STRSZ) };
	free(copies);
	return loaded.symbols && layout->strings_size <= MAX_DYNAMIC_STRINGS;
}

/* Assembly often gives a function neither a type nor a size. */
static uint64_t room_in_code_section(const struct elf_file *file, const Elf64_Sym *symbol)
{
	const Elf64_Shdr *section = elf_section(&file->elf, symbol->st_shndx);

	if (!section || !(section->sh_flags & SHF_EXECINSTR) ||
	    symbol->st_value - section->sh_addr >= section->sh_size)
		return 0;
	return section->sh_addr + section->sh_size - symbol->st_value;
}

static bool add_symbol(struct symbols *symbols, const struct elf_file *file, const Elf64_Sym *entry)
{
	const struct image *image = &file->module->image;
	unsigned type = ELF64_ST_TYPE(entry->st_info);
	uint64_t start = entry->st_value - image->link_base;

	if (type == STT_FILE)
		symbols->source = entry->st_name < symbols->strings_size ? entry->st_name : 0;
	if ((type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) ||
	    entry->st_shndx == SHN_UNDEF || entry->st_name == 0 ||
	    entry->st_name >= symbols->strings_size || start < image->text ||
	    start >= image->text_end)
		return true;

	/* Arm's tools mark where code and data begin with these, and only the name would tell. */
	if (ARCH_HAS_MAPPING_SYMBOLS && entry->st_info == ELF64_ST_INFO(STB_LOCAL, STT_NOTYPE))
		return true;

	uint64_t size = entry->st_size ? entry->st_size : room_in_code_section(file, entry);

	if (size == 0)
		return true;
	if (!array_reserve(symbols->items, symbols->capacity, symbols->count + 1))
		return false;
	if (symbols->source && entry->st_info == ELF64_ST_INFO(STB_LOCAL, STT_FUNC) &&
	    array_reserve(symbols->privates, symbols->private_capacity, symbols->private_count + 1))
		symbols->privates[symbols->private_count++] =
			(struct private_function){ (uint32_t)start, entry->st_name,
						   symbols->source };
	symbols->items[symbols->count++] =
		(struct symbol){ .start = (uint32_t)start,
				 .size = size < MAX_SIZE ? size : MAX_SIZE,
				 .is_unsized = entry->st_size == 0,
				 .name = entry->st_name };
	return true;
}

/* A radix sort: on libjvm, qsort would take longer than all the rest of a first lookup. */
static bool sort_symbols(struct symbols *symbols, uint32_t end)
{
	/* Two passes, each over half of the bits that an offset has. */
	unsigned bits = (33 - (unsigned)__builtin_clz(end | 1)) / 2, digits = 1U << bits;
	size_t spare_bytes = symbols->count * sizeof(struct symbol);
	struct symbol *spare = malloc(spare_bytes + (digits + 1) * sizeof(uint32_t));

	if (!spare)
		return false;

	uint32_t *next = (uint32_t *)(spare + symbols->count);

	for (unsigned shift = 0; shift <= bits; shift += bits) {
		struct symbol *from = shift ? spare : symbols->items,
			      *to = shift ? symbols->items : spare;

		memset(next, 0, (digits + 1) * sizeof(*next));
		for (size_t i = 0; i < symbols->count; i++)
			next[(from[i].start >> shift & (digits - 1)) + 1]++;
		for (size_t digit = 1; digit < digits; digit++)
			next[digit] += next[digit - 1];
		for (size_t i = 0; i < symbols->count; i++)
			to[next[from[i].start >> shift & (digits - 1)]++] = from[i];
	}
	array_give_back(spare, spare_bytes);
	return true;
}

static bool read_table(struct symbols *symbols, const struct elf_file *file,
		       const struct layout *layout)
{
	Elf64_Sym chunk[CHUNK];

	symbols->strings_at = layout->strings_at;
	symbols->strings_size = layout->strings_size;
	if (layout->count > MAX_SYMBOLS ||
	    !array_reserve(symbols->items, symbols->capacity, MIN(layout->count, MOST_RESERVED)))
		return false;
	for (uint64_t done = 0; done < layout->count; done += CHUNK) {
		size_t count = layout->count - done < CHUNK ? layout->count - done : CHUNK;

		if (!read_at(file, layout->table_at + done * sizeof(*chunk), chunk,
			     count * sizeof(*chunk)))
			return false;
		for (size_t i = 0; i < count; i++)
			if (!add_symbol(symbols, file, &chunk[i]))
				return false;
	}
	if (file->fd >= 0 && layout->strings_size > MAX_STRINGS_KEPT)
		return (symbols->path = strdup(file->path)) != NULL;
	return (symbols->strings = malloc(layout->strings_size + 1)) &&
	       read_at(file, layout->strings_at, symbols->strings, layout->strings_size);
}

/* Their names follow those of the exported symbols. */
static void add_go_functions(struct symbols *symbols, const struct elf_file *file)
{
	struct go_table table;
	struct go_function function;
	char *strings =
		go_table_read(file, &table) && symbols->strings
			? realloc(symbols->strings, symbols->strings_size + table.names.size + 1)
			: NULL;
	uint32_t first = (uint32_t)symbols->strings_size;

	if (strings) {
		symbols->strings = strings;
		symbols->strings_size += table.names.size;
		memcpy(strings + first, table.names.bytes, table.names.size);
	}
	for (uint32_t i = 0; strings && i < table.count; i++)
		if (go_table_function(&table, i, &function))
			add_symbol(symbols, file,
				   &(Elf64_Sym){ .st_name = first + function.name,
						 .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
						 .st_shndx = SHN_ABS,
						 .st_value = file->module->image.link_base +
							     function.start,
						 .st_size = function.size });
	go_table_clear(&table);
}

/* NULL also if the file changed, or the image was unloaded, while it was being read. */
static struct symbols *load_table(const struct elf_file *file, uint32_t type)
{
	struct symbols *symbols = calloc(1, sizeof(*symbols));
	struct layout layout;

	if (!symbols)
		return NULL;
	symbols->file_stamp = elf_file_stamp(file->fd);

	bool is_read = (file->fd < 0 ? type == SHT_DYNSYM &&
					       find_loaded_symbols(&file->module->image, &layout)
				     : find_section(file, type, &layout)) &&
		       read_table(symbols, file, &layout);

	if (is_read && type == SHT_DYNSYM)
		add_go_functions(symbols, file);
	if (is_read && sort_symbols(symbols, file->module->image.text_end) &&
	    (file->fd < 0 ? memory_holds(&file->module->image)
			  : symbols->file_stamp == elf_file_stamp(file->fd)))
		return symbols;
	symbols_free(symbols);
	return NULL;
}

struct symbols *symbols_load(struct module *module)
{
	struct elf_file file, debug;
	bool exists = elf_file_open(module, &file);
	struct symbols *symbols = load_table(&file, SHT_SYMTAB);

	/* The debug file has more even than a .symtab, if that was stripped of local symbols. */
	if (elf_file_open_debug(module, &debug)) {
		struct symbols *more = load_table(&debug, SHT_SYMTAB);

		if (more) {
			symbols_free(symbols);
			symbols = more;
		}
	}
	elf_file_close(&debug);
	if (!symbols && exists)
		symbols = load_table(&file, SHT_DYNSYM);
	if (!symbols && file.fd >= 0) {
		elf_file_close(&file);
		symbols = load_table(&file, SHT_DYNSYM);
		if (!symbols)
			symbols = calloc(1, sizeof(*symbols));
	}
	elf_file_close(&file);
	return symbols;
}

void symbols_free(struct symbols *symbols)
{
	if (!symbols)
		return;
	if (symbols->path)
		symbols_close_file();
	free(symbols->items);
	free(symbols->privates);
	free(symbols->strings);
	free(symbols->path);
	free(symbols);
}

const struct symbol *symbols_find(const struct symbols *symbols, uint32_t offset)
{
	const struct symbol *items = symbols->items, *label = NULL;
	size_t low = 0;

	for (size_t high = symbols->count; low < high;) {
		size_t middle = low + (high - low) / 2;

		/* The table is cold: have both next probes on their way. */
		__builtin_prefetch(&items[(low + middle) / 2]);
		__builtin_prefetch(&items[(middle + high) / 2]);
		if (items[middle].start <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	/* A function with a size outranks the labels inside it. */
	for (size_t i = low; i > 0 && low - i < MAX_ALIASES; i--) {
		const struct symbol *symbol = &items[i - 1];

		if (offset - symbol->start >= symbol->size)
			continue;
		if (!symbol->is_unsized)
			return symbol;
		if (i == low)
			label = symbol;
	}
	return label;
}

static bool read_name(const struct symbols *symbols, int fd, uint32_t at, char *name, size_t size)
{
	size_t most = MIN(symbols->strings_size - at, size - 1), length = 0;

	/* A piece at a time: most names are short, and the file's pages are cold. */
	for (size_t piece; (piece = MIN(most - length, NAME_PIECE)) && !memchr(name, 0, length);
	     length += piece) {
		if (symbols->strings)
			memcpy(name + length, symbols->strings + at + length, piece);
		else if (pread(fd, name + length, piece,
			       (off_t)(symbols->strings_at + at + length)) != (ssize_t)piece)
			return false;
	}
	name[length] = '\0';
	name[strcspn(name, "@")] = '\0'; /* a version */
	return true;
}

/* malloc, not __libc_malloc. */
static bool is_plainer(const char *name, const char *other)
{
	size_t underscores = strspn(name, "_"), other_underscores = strspn(other, "_");

	return underscores != other_underscores ? underscores < other_underscores
						: strlen(name) < strlen(other);
}

void symbols_close_file(void)
{
	if (walker_tables->open_strings.symbols)
		close(walker_tables->open_strings.fd);
	walker_tables->open_strings.symbols = NULL;
}

/* Opening the file costs more than all the rest of a name, and most names are of one file. */
static int open_strings(const struct symbols *symbols)
{
	struct open_strings *last = &walker_tables->open_strings;

	if (last->symbols != symbols) {
		symbols_close_file();
		last->fd = open(symbols->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
		last->symbols = last->fd >= 0 ? symbols : NULL;
	}
	return last->fd;
}

bool symbols_name(const struct symbols *symbols, const struct symbol *symbol, char *name,
		  size_t size)
{
	int fd = symbols->strings ? -1 : open_strings(symbols);
	char *alias = NULL;
	bool ok = read_name(symbols, fd, symbol->name, name, size);

	/* symbols_find gave the last of the aliases. */
	for (const struct symbol *other = symbol; ok && other > symbols->items &&
						  symbol - other < MAX_ALIASES &&
						  (--other)->start == symbol->start;)
		if (other->size == symbol->size &&
		    (ok = (alias = alias ?: malloc(size)) &&
			  read_name(symbols, fd, other->name, alias, size)) &&
		    is_plainer(alias, name))
			memcpy(name, alias, strlen(alias) + 1);
	free(alias);
	return ok && (fd < 0 || elf_file_stamp(fd) == symbols->file_stamp);
}

/* Of a name less the suffix of a compiler's copy. Never zero. */
static uint64_t key_of(const char *name)
{
	return hash_bytes(0, name, strcspn(name, ".")) | 1;
}

/* `strings` ends in a NUL. */
static void sift_privates(struct symbols *symbols, const char *strings)
{
	void *const several = (void *)UINTPTR_MAX;
	struct map sources = { 0 }, starts = { 0 };
	size_t kept = 0;

	for (size_t i = 0; i < symbols->private_count; i++) {
		const struct private_function *function = &symbols->privates[i];
		uint64_t key = key_of(strings + function->name);
		void *source = (void *)(uintptr_t)function->source, *known = map_get(&sources, key);

		map_put(&sources, key, known && known != source ? several : source);
		map_put(&starts, function->start + 1ULL, source);
	}
	for (const struct symbol *symbol = symbols->items; symbol < symbols->items + symbols->count;
	     symbol++) {
		const char *name = strings + symbol->name;

		if (!strchr(name, '.') && map_get(&sources, key_of(name)) &&
		    !map_get(&starts, symbol->start + 1ULL))
			map_put(&sources, key_of(name), several);
	}
	for (size_t i = 0; i < symbols->private_count; i++)
		if (map_get(&sources, key_of(strings + symbols->privates[i].name)) == several)
			symbols->privates[kept++] = symbols->privates[i];
	symbols->private_count = kept;
	map_clear(&sources);
	map_clear(&starts);
}

static const struct private_function *find_private(const struct symbols *symbols, uint32_t start)
{
	for (size_t i = 0; i < symbols->private_count; i++)
		if (symbols->privates[i].start == start)
			return &symbols->privates[i];
	return NULL;
}

bool symbols_source_if_ambiguous(struct symbols *symbols, const struct symbol *symbol, char *source,
				 size_t size)
{
	if (!find_private(symbols, symbol->start))
		return false;

	int fd = symbols->strings ? -1 : open_strings(symbols);

	if (!symbols->is_sifted) {
		size_t bytes = symbols->strings_size;
		char *strings = symbols->strings
					?: bytes <= MAX_DYNAMIC_STRINGS ? malloc(bytes + 1)
									: NULL;

		if (strings &&
		    (symbols->strings ||
		     pread(fd, strings, bytes, (off_t)symbols->strings_at) == (ssize_t)bytes)) {
			strings[bytes] = '\0';
			sift_privates(symbols, strings);
		} else {
			symbols->private_count = 0;
		}
		if (strings && strings != symbols->strings)
			array_give_back(strings, bytes);
		symbols->is_sifted = true;
	}

	const struct private_function *function = find_private(symbols, symbol->start);

	return function && read_name(symbols, fd, function->source, source, size) && *source;
}
