/* libunwind does not show its rules, so each is applied to made-up registers whose values say
 * where they came from, and is read off the result. */
#include "walker/native/libunwind.h"

#include "platform/os/imports.h"
#include "platform/os/objects.h"
#include "walker/native/cfi.h"
#include "walker/native/memory.h"

#include <dlfcn.h>
#include <libunwind.h>
#include <sched.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>

/* Register n holds (n + 1) << TAG_SHIFT, and the word at such an address holds it with LOADED. */
#define TAG_SHIFT 57
#define LOADED (UINT64_C(1) << 63)

enum {
	BLOCK = 1024,
	BLOCKS = 4,
};

static struct {
	__typeof__(unw_create_addr_space) *create_addr_space;
	__typeof__(unw_set_caching_policy) *set_caching_policy;
	__typeof__(unw_init_remote) *init_remote;
	__typeof__(unw_reg_states_iterate) *reg_states_iterate;
	__typeof__(unw_apply_reg_state) *apply_reg_state;
	__typeof__(unw_get_reg) *get_reg;
	/* Exported, but in no header. */
	int (*dwarf_search_unwind_table)(unw_addr_space_t, unw_word_t, unw_dyn_info_t *,
					 unw_proc_info_t *, int, void *);
	bool is_shipped;
	unw_addr_space_t _Atomic opened, space; /* each publishes the rest */
	/* Stays set in a child that was forked meanwhile, where libunwind may be locked for good.
	 */
	atomic_bool is_in_use;
} unwind;

struct query {
	uintptr_t eh_frame_hdr, index_entry, pc;
	unw_cursor_t cursor;
	struct libunwind_row *row;
	bool found;
	struct guard *guard; /* NULL if the module may be unloaded meanwhile */
	/* libunwind asks for memory a byte at a time. */
	uintptr_t block_at[BLOCKS];
	unsigned blocks_read;
	unsigned char blocks[BLOCKS][BLOCK];
};

static uint64_t tag_of(uint64_t dwarf)
{
	return (dwarf + 1) << TAG_SHIFT;
}

static const unsigned char *block_at(struct query *query, uintptr_t start)
{
	for (unsigned i = 0; i < BLOCKS; i++)
		if (query->block_at[i] == start && start)
			return query->blocks[i];

	unsigned i = query->blocks_read++ % BLOCKS;

	query->block_at[i] = memory_read(start, query->blocks[i], BLOCK) ? start : 0;
	return query->block_at[i] ? query->blocks[i] : NULL;
}

static int access_memory(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
			 void *argument)
{
	struct query *query = argument;
	const unsigned char *block;

	(void)space;
	if (address >> (TAG_SHIFT - 1))
		*value = address | LOADED;
	else if (!write && query->guard)
		return guard_load(query->guard, address, value) ? 0 : -UNW_EINVAL;
	else if (!write && address % sizeof(*value) == 0 &&
		 (block = block_at(query, address - address % BLOCK)))
		memcpy(value, block + address % BLOCK, sizeof(*value));
	else
		return -UNW_EINVAL;
	return 0;
}

static int access_register(unw_addr_space_t space, unw_regnum_t dwarf, unw_word_t *value, int write,
			   void *argument)
{
	const struct query *query = argument;

	(void)space;
	if (write)
		return -UNW_EREADONLYREG;
	*value = dwarf == DWARF_PC ? query->pc : tag_of((uint64_t)dwarf);
	return 0;
}

/* The handler has searched the index, so libunwind is given a table of one entry. */
static int find_function(unw_addr_space_t space, unw_word_t pc, unw_proc_info_t *function,
			 int need_unwind_info, void *argument)
{
	const struct query *query = argument;
	unw_dyn_info_t table = {
		.end_ip = UINTPTR_MAX,
		.format = UNW_INFO_FORMAT_REMOTE_TABLE,
		.u.rti = { .segbase = query->eh_frame_hdr,
			   .table_data = query->index_entry,
			   .table_len = sizeof(struct cfi_index_entry) / sizeof(unw_word_t) },
	};

	return unwind.dwarf_search_unwind_table(space, pc, &table, function, need_unwind_info,
						argument);
}

static int find_no_dynamic_code(unw_addr_space_t space, unw_word_t *list, void *argument)
{
	(void)space, (void)list, (void)argument;
	return -UNW_ENOINFO;
}

static void keep_function(unw_addr_space_t space, unw_proc_info_t *function, void *argument)
{
	(void)space, (void)function, (void)argument;
}

/* Turns the caller's value of a register back into where it was. */
static struct saved saved_from(unw_cursor_t *caller, enum column column, uint64_t cfa)
{
	unw_word_t value;

	if (unwind.get_reg(caller, (unw_regnum_t)column_register(column), &value) != 0 || !value)
		return (struct saved){ .where = UNDEFINED };
	if (value == (column == COLUMN_SP ? cfa : tag_of(column_register(column))))
		return (struct saved){ .where = SAME_VALUE };

	int64_t offset = (int64_t)((value ^ LOADED) - cfa);

	return (struct saved){ offset == (int32_t)offset ? AT_CFA_OFFSET : IS_EXPRESSION,
			       (int32_t)offset };
}

static bool read_off_rule(unw_cursor_t *caller, struct rule *rule)
{
	struct row row = { 0 };
	unw_word_t cfa;

	if (unwind.get_reg(caller, UNW_REG_SP, &cfa) != 0)
		return false;

	uint64_t dwarf = ((cfa + tag_of(0) / 2) >> TAG_SHIFT) - 1;
	int64_t offset = (int64_t)(cfa - tag_of(dwarf));

	row.state.cfa_register = (uint32_t)dwarf;
	row.state.cfa_offset = (int32_t)offset;
	row.state.cfa_expression = offset != (int32_t)offset;
	for (enum column column = 0; column < COLUMN_COUNT; column++)
		row.state.saved[column] = saved_from(caller, column, cfa);
	return row_pack(&row, rule);
}

static int visit_row(void *argument, void *state, size_t size, unw_word_t start, unw_word_t end)
{
	struct query *query = argument;

	(void)size;
	if (query->pc < start || query->pc >= end)
		return 0;
	*query->row = (struct libunwind_row){ .start = start, .end = end };
	query->found = unwind.apply_reg_state(&query->cursor, state) >= 0 &&
		       read_off_rule(&query->cursor, &query->row->rule);
	return -UNW_ESTOPUNWIND;
}

bool libunwind_find_row(uintptr_t eh_frame_hdr, uintptr_t index_entry, uintptr_t pc,
			bool is_resident, struct libunwind_row *row)
{
	struct guard guard = { 0 };
	struct query query = { .eh_frame_hdr = eh_frame_hdr,
			       .index_entry = index_entry,
			       .pc = pc,
			       .row = row,
			       .guard = is_resident ? &guard : NULL };

	/* Our threads leave the fault signals open. */
	guard_allow_trap(&guard, &(sigset_t){ 0 });
	if (!unwind.space || atomic_exchange(&unwind.is_in_use, true))
		return false;
	if (unwind.init_remote(&query.cursor, unwind.space, &query) == 0)
		unwind.reg_states_iterate(&query.cursor, visit_row, &query);
	unwind.is_in_use = false;
	return query.found;
}

static int initialize_without_descriptors(void *space)
{
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0 });
	return unwind.set_caching_policy(space, UNW_CACHE_NONE);
}

/* libunwind's first call opens a pipe for good, though only local unwinding uses it, and reopens it
 * if need be. A host that unwinds with the same library would take our numbers for its own.
 * So that call is made, as posix_spawn would, by a child that shares our memory, and
 * whose limits let it open nothing. Its end sends the host no signal. */
static void initialize_apart(unw_addr_space_t space)
{
	alignas(16) char stack[16 << 10];
	sigset_t all, blocked;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &blocked);

	pid_t child = clone(initialize_without_descriptors, stack + sizeof(stack),
			    CLONE_VM | CLONE_VFORK | CLONE_FILES, space);

	if (child > 0)
		waitpid(child, NULL, (int)__WCLONE);
	pthread_sigmask(SIG_SETMASK, &blocked, NULL);
}

#define FIND(library, name) (unwind.name = dlsym(library, "_U" ARCH_NAME "_" #name))

/* Local: as a dependency it would take over the host's _Unwind_* functions. */
static void *open_systems(void)
{
	static const char *const files[] = { LIBUNWIND_FILES, NULL };
	void *library = NULL;

	/* There the child that it takes would spoil our thread, and whichever gets its stack next.
	 */
	for (const char *const *file = files; !LIBC_CACHES_PID && *file; file++)
		library = dlopen(*file, RTLD_NOW | RTLD_LOCAL);
	return library;
}

bool libunwind_open(void)
{
	static unw_accessors_t accessors = { .find_proc_info = find_function,
					     .put_unwind_info = keep_function,
					     .get_dyn_info_list_addr = find_no_dynamic_code,
					     .access_mem = access_memory,
					     .access_reg = access_register };
	/* No host shares a release's own. */
	void *shipped = objects_open_beside("libunwind-" ARCH_NAME "-sigwalk.so.8");
	void *library = shipped ?: open_systems();

	if (!library || !FIND(library, create_addr_space) || !FIND(library, set_caching_policy) ||
	    !FIND(library, init_remote) || !FIND(library, reg_states_iterate) ||
	    !FIND(library, apply_reg_state) || !FIND(library, get_reg) ||
	    !FIND(library, dwarf_search_unwind_table))
		return false;

	imports_bind_to_libc(unwind.init_remote);
	unwind.is_shipped = shipped;
	unwind.opened = unwind.create_addr_space(&accessors, 0);
	return unwind.opened;
}

void libunwind_prepare(void)
{
	unw_addr_space_t space = atomic_exchange(&unwind.opened, NULL);

	if (!space)
		return;
	if (!unwind.is_shipped)
		initialize_apart(space);
	unwind.set_caching_policy(space, UNW_CACHE_NONE);
	unwind.space = space;
}

bool libunwind_load(void)
{
	libunwind_open();
	libunwind_prepare();
	return unwind.space;
}
