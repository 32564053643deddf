#include "consumer/events/malloc_hooks.h"

#include "consumer/events/blocks.h"
#include "consumer/events/mappings.h"
#include "platform/base/array.h"
#include "platform/base/event.h"
#include "platform/os/interpose.h"
#include "platform/os/libc.h"
#include "platform/os/thread.h"
#include "sampler/own_sample.h"
#include "sampler/shared.h"
#include "walker/hotspot/layout.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

enum {
	COUNTDOWN_BITS = 10,
	COUNTDOWN_WAYS = 4,
};

/* None has more arguments than a, b and c, and they all go in registers. With each is its size. The
 * names with an x are jemalloc's, and the mangled ones are C++'s new and delete. */
/* clang-format off */
#define USUAL(X, name, size) X(name, #name, ANYWHERE, size)
/* With the C library's, for a program that has another, and that of each other link namespace. */
#define EVERY(X, name, size) USUAL(X, name, size) X(libc_##name, #name, HIDDEN_LIBC, size) \
	X(one_##name, #name, NAMESPACE + 1, size) X(two_##name, #name, NAMESPACE + 2, size) \
	X(three_##name, #name, NAMESPACE + 3, size)
/* C++'s own new calls malloc, and needs no hook. */
#define CXX(X, name, size) X(name, #name, BESIDE_FIRST, size)
#define ALLOCATORS(X) \
	EVERY(X, malloc, a) EVERY(X, calloc, a * b) EVERY(X, memalign, b) EVERY(X, aligned_alloc, b) \
	USUAL(X, valloc, a) USUAL(X, pvalloc, a) USUAL(X, mallocx, a) CXX(X, _Znwm, a) CXX(X, _Znam, a) \
	CXX(X, _ZnwmRKSt9nothrow_t, a) CXX(X, _ZnamRKSt9nothrow_t, a) \
	CXX(X, _ZnwmSt11align_val_t, a) CXX(X, _ZnamSt11align_val_t, a) \
	CXX(X, _ZnwmSt11align_val_tRKSt9nothrow_t, a) CXX(X, _ZnamSt11align_val_tRKSt9nothrow_t, a)
#define ALIGNERS(X) EVERY(X, posix_memalign, c)
#define RESIZERS(X) EVERY(X, realloc, b) USUAL(X, reallocarray, b * c) USUAL(X, rallocx, b)
#define RELEASERS(X) \
	EVERY(X, free, 0) USUAL(X, free_sized, 0) USUAL(X, free_aligned_sized, 0) \
	USUAL(X, dallocx, 0) USUAL(X, sdallocx, 0) \
	CXX(X, _ZdlPv, 0) CXX(X, _ZdaPv, 0) CXX(X, _ZdlPvm, 0) CXX(X, _ZdaPvm, 0) \
	CXX(X, _ZdlPvRKSt9nothrow_t, 0) CXX(X, _ZdaPvRKSt9nothrow_t, 0) \
	CXX(X, _ZdlPvSt11align_val_t, 0) CXX(X, _ZdaPvSt11align_val_t, 0) \
	CXX(X, _ZdlPvmSt11align_val_t, 0) CXX(X, _ZdaPvmSt11align_val_t, 0) \
	CXX(X, _ZdlPvSt11align_val_tRKSt9nothrow_t, 0) CXX(X, _ZdaPvSt11align_val_tRKSt9nothrow_t, 0)
/* These have arguments of their own. */
#define MAPPERS(X) USUAL(X, mmap, 0) USUAL(X, mmap64, 0) USUAL(X, mremap, 0) USUAL(X, munmap, 0)
#define LOADERS(X) USUAL(X, dlmopen, 0)
/* clang-format on */
#define FUNCTIONS(X) ALLOCATORS(X) ALIGNERS(X) RESIZERS(X) RELEASERS(X) MAPPERS(X) LOADERS(X)

enum {
#define INDEX(id, ...) INDEX_##id,
	FUNCTIONS(INDEX) FUNCTION_COUNT
};

static struct interposed functions[FUNCTION_COUNT];
static _Atomic uint64_t mean_bytes;
static _Atomic pid_t sampling_pid; /* a child of a fork samples only once it has asked to */

/* By thread pointer, in place of thread-local storage. The gaps have no memory, so a thread that
 * has lost its entry to another just draws again. */
static struct countdown {
	alignas(ARCH_CACHE_LINE) void *_Atomic owner;
	_Atomic uint64_t bytes_left;
} countdowns[(1 << COUNTDOWN_BITS) + COUNTDOWN_WAYS];

static inline struct countdown *first_countdown(void)
{
	return &countdowns[(uintptr_t)__builtin_thread_pointer() * UINT64_C(0x9e3779b97f4a7c15) >>
			   (64 - COUNTDOWN_BITS)];
}

/* False if it is another thread's, or has run out. */
static inline bool count_down(struct countdown *countdown, size_t size)
{
	uint64_t left = relaxed_load(countdown->bytes_left);

	if (__builtin_expect(relaxed_load(countdown->owner) != __builtin_thread_pointer() ||
				     left <= size,
			     0))
		return false;
	relaxed_store(countdown->bytes_left, left - size);
	return true;
}

static void draw_gap(struct countdown *countdown, double mean)
{
	relaxed_store(countdown->bytes_left, 1 + (uint64_t)(-log1p(-random_fraction()) * mean));
}

static struct countdown *own_countdown(double mean)
{
	struct countdown *first = first_countdown(), *free = NULL;

	for (struct countdown *each = first; each < first + COUNTDOWN_WAYS; each++) {
		if (each->owner == __builtin_thread_pointer())
			return each;
		free = free ?: each->owner ? NULL : each;
	}
	/* Most owners have ended by the time that all are taken. */
	free = free ?: first + (size_t)(random_fraction() * COUNTDOWN_WAYS);
	free->owner = __builtin_thread_pointer();
	draw_gap(free, mean);
	return free;
}

/* An allocator may call itself, and the outer call is the one that counts. */
static bool is_nested(uintptr_t caller)
{
	uintptr_t object = objects_holding((void *)caller).start;

	for (size_t i = 0; i < FUNCTION_COUNT; i++)
		if (caller - (uintptr_t)functions[i].original < functions[i].size)
			return true;
	return object == objects_holding(functions).start ||
	       (object == objects_holding(functions->original).start &&
		object != objects_holding(libc_address()).start);
}

/* Weighing a block by the inverse of its chance makes the sums unbiased at every size. */
static void record(uintptr_t address, double size, double mean, const struct frame *caller,
		   bool is_mapping)
{
	double chance = -expm1(-size / mean);
	struct weight weight = { 1 / chance, size / chance };
	struct sample_header header = { .tid = (uint32_t)gettid(),
					.event = EVENT_MALLOC,
					.count = (uint32_t)random_round(weight.objects),
					.amount = random_round(weight.bytes) };

	if (sampling_pid != getpid() || thread_is_ours((pid_t)header.tid) || is_nested(caller->pc))
		return;
	header.serial = is_mapping ? mappings_add(address, (size_t)size, weight)
				   : blocks_add(address, weight);
	if (!own_sample_record(header, is_mapping ? "Lmmap;" : NULL, caller) && !is_mapping)
		blocks_mark_lost(header.serial);
}

__attribute__((noinline)) static void consider(uintptr_t address, size_t size, struct frame caller,
					       bool is_mapping)
{
	double mean = (double)mean_bytes;
	int saved_errno = errno;

	if (address && mean > 0) {
		struct countdown *countdown = own_countdown(mean);

		if (!count_down(countdown, size) && size > 0) {
			draw_gap(countdown, mean);
			record(address, (double)size, mean, &caller, is_mapping);
		}
	}
	errno = saved_errno;
}

static inline void forget(uintptr_t address)
{
	if (blocks_may_hold(address))
		blocks_remove(address);
}

/* A block that is still listed at that address was freed behind our back. */
#define NOTE(address, size)                                                                        \
	do {                                                                                       \
		forget(address);                                                                   \
		if (!count_down(first_countdown(), size))                                          \
			consider(address, size, FRAME_OF_CALLER(), false);                         \
	} while (0)

#define CALL(name) ((uintptr_t(*)(size_t, size_t, size_t))functions[INDEX_##name].original)(a, b, c)

#define ALLOCATOR(name, symbol, home, size)                                                        \
	FRAME_KEPT static uintptr_t on_##name(size_t a, size_t b, size_t c)                        \
	{                                                                                          \
		uintptr_t address = CALL(name);                                                    \
                                                                                                   \
		NOTE(address, size);                                                               \
		return address;                                                                    \
	}
ALLOCATORS(ALLOCATOR)

/* Before the call, after which another thread may get the address. */
#define RESIZER(name, symbol, home, size)                                                          \
	FRAME_KEPT static uintptr_t on_##name(size_t a, size_t b, size_t c)                        \
	{                                                                                          \
		forget(a);                                                                         \
                                                                                                   \
		uintptr_t address = CALL(name);                                                    \
                                                                                                   \
		NOTE(address, size);                                                               \
		return address;                                                                    \
	}
RESIZERS(RESIZER)

#define RELEASER(name, symbol, home, size)                                                         \
	FRAME_KEPT static uintptr_t on_##name(size_t a, size_t b, size_t c)                        \
	{                                                                                          \
		forget(a);                                                                         \
		return CALL(name);                                                                 \
	}
RELEASERS(RELEASER)

#define ALIGNER(name, symbol, home, size)                                                          \
	FRAME_KEPT static int on_##name(size_t a, size_t b, size_t c)                              \
	{                                                                                          \
		int err = (int)CALL(name);                                                         \
                                                                                                   \
		if (!err)                                                                          \
			NOTE(*(uintptr_t *)a, size);                                               \
		return err;                                                                        \
	}
ALIGNERS(ALIGNER)

#define ORIGINAL(name)                                                                             \
	((void *(*)(void *, size_t, size_t, size_t, size_t, size_t))functions[INDEX_##name]        \
		 .original)

static size_t in_pages(size_t size)
{
	return roundup(size, (size_t)getpagesize());
}

/* A JVM's own are mostly the Java heap, which would dwarf all else. */
static void note_mapping(void *start, size_t size, struct frame caller)
{
	if (!range_holds(hotspot.libjvm, caller.pc) &&
	    !count_down(first_countdown(), in_pages(size)))
		consider((uintptr_t)start, in_pages(size), caller, true);
}

/* Address space that is only reserved is no memory. A new mapping replaces what was there. */
#define MAPPER(name)                                                                               \
	FRAME_KEPT static void *on_##name(void *wanted, size_t size, size_t access, size_t flags,  \
					  size_t file, size_t offset)                              \
	{                                                                                          \
		void *start = ORIGINAL(name)(wanted, size, access, flags, file, offset);           \
                                                                                                   \
		if (start == MAP_FAILED)                                                           \
			return start;                                                              \
		mappings_remove((uintptr_t)start, in_pages(size));                                 \
		if (flags & MAP_ANONYMOUS && (int)access != PROT_NONE)                             \
			note_mapping(start, size, FRAME_OF_CALLER());                              \
		return start;                                                                      \
	}
MAPPER(mmap)
MAPPER(mmap64)

/* Only one that was sampled is known to be anonymous, so the new mapping takes its place. */
static void *on_mremap(void *old, size_t old_size, size_t size, size_t flags, size_t wanted)
{
	void *start = ORIGINAL(mremap)(old, old_size, size, flags, wanted, 0);

	if (start != MAP_FAILED)
		mappings_move((uintptr_t)old, in_pages(old_size), (uintptr_t)start, in_pages(size));
	return start;
}

/* Before the call, after which another thread may get the addresses. */
static void *on_munmap(void *start, size_t size)
{
	if ((uintptr_t)start == in_pages((uintptr_t)start))
		mappings_remove((uintptr_t)start, in_pages(size));
	return ORIGINAL(munmap)(start, size, 0, 0, 0, 0);
}

static struct interposition allocator = { .functions = functions, .count = FUNCTION_COUNT };

/* The loader searches for any other name by the paths of its caller, so that call must be a jump.
 * The consumer then finds the new namespace. */
TAIL_CALLING static void *on_dlmopen(long namespace, const char *path, int flags)
{
	void *(*call)(long, const char *, int) = functions[INDEX_dlmopen].original;

	if (!path || !strchr(path, '/') || strchr(path, '$'))
		TAIL_CALL return call(namespace, path, flags);

	void *library = call(namespace, path, flags);

	if (library && mean_bytes)
		interpose_renew_now(&allocator);
	return library;
}

#define ROW(id, symbol, where, size)                                                               \
	{ .name = (symbol), .replacement = on_##id, .home = INTERPOSED_##where },
static struct interposed functions[FUNCTION_COUNT] = { FUNCTIONS(ROW) };

void malloc_hooks_keep(bool is_in_main)
{
	interpose_for_good(&allocator, is_in_main);
}

bool malloc_hooks_follow_namespaces(void)
{
	return interpose_follow_namespaces(&allocator);
}

int malloc_hooks_set_interval(uint64_t interval)
{
	sampling_pid = getpid();
	if (atomic_exchange(&mean_bytes, interval) != interval)
		for (size_t i = 0; i < ARRAY_COUNT(countdowns); i++)
			if (countdowns[i].owner)
				countdowns[i].owner = NULL;
	return interpose_switch(&allocator, interval > 0);
}
