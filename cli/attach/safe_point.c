#include "cli/attach/safe_point.h"

#include "platform/base/array.h"
#include "platform/os/clock.h"
#include "platform/os/descriptors.h"
#include "platform/os/elf.h"
#include "platform/os/libc.h"
#include "walker/native.h"
#include "walker/native/image.h"
#include "walker/native/inferred.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define CHASE_NS (50 * MILLISECOND)

enum {
	MAX_FRAMES = 512,
	MAX_LIBC_BYTES = 4 << 20,
	GET_RSEQ = 0x420f, /* PTRACE_GET_RSEQ_CONFIGURATION */
};

/* These hold a lock while they call other code, or have looked whether there are threads. */
static const char *const forbidden_names[] = {
	"malloc",	 "calloc",	   "realloc",	     "free",	     "memalign",
	"aligned_alloc", "posix_memalign", "dlopen",	     "dlmopen",	     "dl_iterate_phdr",
	"fork",		 "exit",	   "pthread_create", "pthread_exit", "dlclose",
};
_Static_assert(ARRAY_COUNT(forbidden_names) <= SAFE_POINT_MAX_FORBIDDEN, "each has its place");

/* musl has no unwind rules. Without these, a thread is only found less often outside it. */
static void infer_rules(const struct remote *remote, uintptr_t libc)
{
	static struct inferred_table table;
	int fd = process_open_mapped(remote->process, libc);
	struct elf elf;
	const Elf64_Shdr *text =
		elf_read_headers(&elf, fd) ? elf_section_named(&elf, ".text") : NULL;
	uint8_t *code = text && text->sh_size < MAX_LIBC_BYTES ? malloc(text->sh_size) : NULL;

	if (code && remote_read(remote, libc + text->sh_addr, code, text->sh_size) &&
	    inferred_build(code, text->sh_size, &table)) {
		table.start = libc + text->sh_addr;
		inferred_table = &table;
	}
	free(code);
	elf_forget(&elf);
	descriptors_close(&fd);
}

static uintptr_t file_defining(const struct remote *remote, const char *name)
{
	return remote_file_at(remote, remote_find(remote, name).address);
}

bool safe_point_map_read(struct safe_point_map *map, const struct remote *remote)
{
	*map = (struct safe_point_map){ .remote = remote,
					.libc = file_defining(remote, LIBC_MARK),
					.threads = file_defining(remote, LIBC_THREADS_MARK),
					.allocator = file_defining(remote, "calloc") };
	if (!map->libc)
		return false;
	for (size_t i = 0; i < ARRAY_COUNT(forbidden_names); i++)
		map->forbidden[i] = remote_find(remote, forbidden_names[i]);
	inferred_table = NULL;
	if (map->libc == remote->loader)
		infer_rules(remote, map->libc);
	/* The walker reads registers as it reads memory. */
	do
		map->registers = mmap(NULL, GUARD_BLOCK, PROT_READ | PROT_WRITE,
				      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	while (remote_mapping_at(remote, (uintptr_t)map->registers));
	remote->copies->own_block = (uintptr_t)map->registers;
	return map->registers != MAP_FAILED;
}

static bool is_among(long number, const long *numbers, size_t count)
{
	while (count > 0 && numbers[count - 1] != number)
		count--;
	return count > 0;
}

/* A stop in any other call might leave it half done, as with writev. */
bool safe_point_is_wait(long number)
{
	static const long waits[] = {
		TRACED_OLD_WAITS SYS_nanosleep,
		SYS_clock_nanosleep,
		SYS_restart_syscall,
		SYS_futex,
		SYS_ppoll,
		SYS_pselect6,
		SYS_epoll_pwait,
		__NR_epoll_pwait2,
		SYS_rt_sigsuspend,
		SYS_rt_sigtimedwait,
		SYS_wait4,
		SYS_waitid,
		SYS_accept,
		SYS_accept4,
		SYS_recvfrom,
		SYS_recvmsg,
		SYS_read,
		SYS_readv,
		SYS_msgrcv,
		SYS_semop,
		SYS_semtimedop,
		SYS_mq_timedreceive,
		SYS_flock,
		SYS_io_getevents,
		__NR_io_uring_enter,
	};

	if (number == SYS_write || number == SYS_sendto)
		return TRACED_KEEPS_ARGUMENTS;
	return is_among(number, waits, ARRAY_COUNT(waits));
}

/* What the loader and allocators call. These end soon, and leave signals alone. */
static bool is_brief(long number)
{
#define NUMBER(name) __NR_##name,
	static const long brief[] = {
		TRACED_OLD_CALLS(NUMBER) SYS_openat,
		SYS_close,
		SYS_read,
		SYS_pread64,
		SYS_fstat,
		SYS_newfstatat,
		SYS_fcntl,
		SYS_getcwd,
		SYS_mmap,
		SYS_munmap,
		SYS_mremap,
		SYS_mprotect,
		SYS_madvise,
		SYS_brk,
		SYS_futex,
		SYS_clock_gettime,
	};

	return is_among(number, brief, ARRAY_COUNT(brief));
}

static bool is_in_libc(const struct safe_point_map *map, uintptr_t file)
{
	return file && (file == map->libc || file == map->threads || file == map->remote->vdso);
}

static bool is_forbidden(const struct safe_point_map *map, uintptr_t pc, uintptr_t file)
{
	for (size_t i = 0; i < ARRAY_COUNT(forbidden_names); i++)
		if (pc - map->forbidden[i].address < map->forbidden[i].size)
			return true;
	return file && file != map->libc && file != map->remote->program &&
	       (file == map->remote->loader || file == map->allocator);
}

static enum native_step step(struct native_cursor *cursor, uintptr_t file, struct frame *frame)
{
	struct image image;

	if (file != cursor->resident.base) {
		/* Any readable text will do for its path. */
		if (!image_describe(cursor->guard, file, file, &image))
			return NATIVE_NOT_ELF;
		cursor->resident = (struct native_place){ .base = file,
							  .size = image.size,
							  .eh_frame_hdr = image.eh_frame_hdr };
	}
	return frame->pc - file < cursor->resident.size ? native_step(cursor, frame, NULL)
							: NATIVE_NOT_ELF;
}

/* The kernel would have begun such a sequence again after the stop. */
static bool is_in_restartable_sequence(const struct tracee *tracee, struct guard *guard)
{
	uint64_t configuration[3] = { 0 };

	traced_ask(GET_RSEQ, tracee->tid, sizeof(configuration), (uintptr_t)configuration);

	uintptr_t sequence = guard_read(guard, configuration[0] + 8).value;

	return tracee->registers.words[TRACED_PC] - guard_read(guard, sequence + 8).value <
	       guard_read(guard, sequence + 16).value;
}

/* A handler runs with its own signal blocked. */
static bool may_be_in_handler(const struct tracee *tracee)
{
	struct process_thread thread;

	return !process_read_thread(tracee->tid, &thread) || thread.blocked & thread.caught;
}

/* If it is not, `*way_out` is the address at which it will have left the unsafe code, or zero. */
static bool is_safe(const struct safe_point_map *map, const struct tracee *tracee,
		    uintptr_t *way_out)
{
	const struct remote *remote = map->remote;
	struct guard guard = remote_guard(remote);
	struct native_cursor cursor = { .guard = &guard, .unclaimed = true };
	uintptr_t pc = tracee->registers.words[TRACED_PC], malloc_entry = map->forbidden->address;
	enum native_step last = NATIVE_STEPPED;
	bool is_running = tracee->state != TRACEE_ENTERING;
	/* An allocator that is part of the program may be anywhere in it, until it is called anew.
	 */
	bool is_at_malloc = map->allocator == remote->program && pc == malloc_entry;
	bool is_unsure = map->allocator == remote->program && is_running && !is_at_malloc;
	bool is_unsafe = is_running && (is_in_libc(map, remote_file_at(remote, pc)) ||
					is_in_restartable_sequence(tracee, &guard));

	traced_list(&tracee->registers, map->registers);

	struct frame frame = frame_of_registers(map->registers);

	*way_out = is_unsure ? malloc_entry : 0;
	if (is_unsure)
		return false;
	for (size_t depth = 0; last == NATIVE_STEPPED && depth < MAX_FRAMES; depth++) {
		const struct remote_mapping *mapping = remote_mapping_at(remote, frame.pc);
		uintptr_t file = mapping ? mapping->file_start : 0;

		if (depth > 0 && frame.registers) { /* what a signal has interrupted */
			*way_out = 0;
			return false;
		}
		/* Code that has come since the mappings were read is still being loaded. */
		if ((depth == 0 && (!mapping || !mapping->is_code)) ||
		    (is_forbidden(map, frame.pc - (depth > 0), file) && (depth || !is_at_malloc))) {
			is_unsafe = true;
			*way_out = 0;
		} else if (is_unsafe && depth > 0 && !*way_out && !is_in_libc(map, file)) {
			*way_out = frame.pc;
		}
		last = file ? step(&cursor, file, &frame) : NATIVE_NOT_ELF;
	}
	return !is_unsafe && (last == NATIVE_ROOT || !may_be_in_handler(tracee));
}

bool safe_point_reach(const struct safe_point_map *map, struct tracee *tracee, bool *was_asleep)
{
	uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + CHASE_NS;
	uintptr_t way_out;

	if (*was_asleep) {
		uintptr_t sp = tracee->registers.words[TRACED_SP];

		if (tracee_run(tracee, deadline_ns) != TRACEE_ENTERING)
			return false;
		*was_asleep = tracee->registers.words[TRACED_SP] == sp;
		return safe_point_is_wait(tracee->call.number) &&
		       (*was_asleep || !is_brief(tracee->call.number)) &&
		       is_safe(map, tracee, &way_out);
	}
	if (is_safe(map, tracee, &way_out))
		return true;
	if (!way_out || !tracee_break_at(tracee, way_out))
		return false;
	while (tracee_run(tracee, deadline_ns) == TRACEE_ENTERING &&
	       is_brief(tracee->call.number) && clock_ns(CLOCK_MONOTONIC) < deadline_ns)
		;
	if (tracee->state == TRACEE_ENTERING)
		return safe_point_is_wait(tracee->call.number) && !is_brief(tracee->call.number) &&
		       is_safe(map, tracee, &way_out);
	return tracee->state == TRACEE_PAUSED && tracee->registers.words[TRACED_PC] == way_out &&
	       is_safe(map, tracee, &way_out);
}
