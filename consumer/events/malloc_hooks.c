#include "consumer/events/malloc_hooks.h"

#include "consumer/events/blocks.h"
#include "platform/base/array.h"
#include "platform/base/event.h"
#include "platform/os/interpose.h"
#include "platform/os/libc.h"
#include "platform/os/thread.h"
#include "sampler/own_sample.h"
#include "sampler/shared.h"

#include <errno.h>
#include <math.h>
#include <unistd.h>

enum {
	COUNTDOWN_BITS = 10,
	COUNTDOWN_WAYS = 4,
};

/* None has more arguments than a, b and c, and they all go in registers. With each is its size. The
 * names with an x are jemalloc's, and the mangled ones are C++'s new and delete. */
/* clang-format off */
#define ALLOCATORS(X) \
	X(malloc, a) X(calloc, a * b) X(memalign, b) X(aligned_alloc, b) X(valloc, a) X(pvalloc, a) \
	X(mallocx, a) X(_Znwm, a) X(_Znam, a) X(_ZnwmRKSt9nothrow_t, a) X(_ZnamRKSt9nothrow_t, a) \
	X(_ZnwmSt11align_val_t, a) X(_ZnamSt11align_val_t, a) \
	X(_ZnwmSt11align_val_tRKSt9nothrow_t, a) X(_ZnamSt11align_val_tRKSt9nothrow_t, a)
#define RESIZERS(X) X(realloc, b) X(reallocarray, b * c) X(rallocx, b)
#define RELEASERS(X) \
	X(free, 0) X(free_sized, 0) X(free_aligned_sized, 0) X(dallocx, 0) X(sdallocx, 0) \
	X(_ZdlPv, 0) X(_ZdaPv, 0) X(_ZdlPvm, 0) X(_ZdaPvm, 0) \
	X(_ZdlPvRKSt9nothrow_t, 0) X(_ZdaPvRKSt9nothrow_t, 0) \
	X(_ZdlPvSt11align_val_t, 0) X(_ZdaPvSt11align_val_t, 0) \
	X(_ZdlPvmSt11align_val_t, 0) X(_ZdaPvmSt11align_val_t, 0) \
	X(_ZdlPvSt11align_val_tRKSt9nothrow_t, 0) X(_ZdaPvSt11align_val_tRKSt9nothrow_t, 0)
/* clang-format on */
#define FUNCTIONS(X) ALLOCATORS(X) RESIZERS(X) RELEASERS(X) X(posix_memalign, c)

enum {
#define INDEX(name, size) INDEX_##name,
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
static void record(uintptr_t address, double size, double mean, const struct frame *caller)
{
	double chance = -expm1(-size / mean);
	struct weight weight = { 1 / chance, size / chance };
	struct sample_header header = { .tid = (uint32_t)gettid(),
					.event = EVENT_MALLOC,
					.count = (uint32_t)random_round(weight.objects),
					.amount = random_round(weight.bytes) };

	if (sampling_pid != getpid() || thread_is_ours((pid_t)header.tid) || is_nested(caller->pc))
		return;
	header.serial = blocks_add(address, weight);
	if (!own_sample_record(header, NULL, caller))
		blocks_mark_lost(header.serial);
}

__attribute__((noinline)) static void consider(uintptr_t address, size_t size, struct frame caller)
{
	double mean = (double)mean_bytes;
	int saved_errno = errno;

	if (address && mean > 0) {
		struct countdown *countdown = own_countdown(mean);

		if (!count_down(countdown, size) && size > 0) {
			draw_gap(countdown, mean);
			record(address, (double)size, mean, &caller);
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
			consider(address, size, FRAME_OF_CALLER());                                \
	} while (0)

#define CALL(name) ((uintptr_t(*)(size_t, size_t, size_t))functions[INDEX_##name].original)(a, b, c)

#define ALLOCATOR(name, size)                                                                      \
	static uintptr_t on_##name(size_t a, size_t b, size_t c)                                   \
	{                                                                                          \
		uintptr_t address = CALL(name);                                                    \
                                                                                                   \
		NOTE(address, size);                                                               \
		return address;                                                                    \
	}
ALLOCATORS(ALLOCATOR)

/* Before the call, after which another thread may get the address. */
#define RESIZER(name, size)                                                                        \
	static uintptr_t on_##name(size_t a, size_t b, size_t c)                                   \
	{                                                                                          \
		forget(a);                                                                         \
                                                                                                   \
		uintptr_t address = CALL(name);                                                    \
                                                                                                   \
		NOTE(address, size);                                                               \
		return address;                                                                    \
	}
RESIZERS(RESIZER)

#define RELEASER(name, size)                                                                       \
	static uintptr_t on_##name(size_t a, size_t b, size_t c)                                   \
	{                                                                                          \
		forget(a);                                                                         \
		return CALL(name);                                                                 \
	}
RELEASERS(RELEASER)

static int on_posix_memalign(size_t a, size_t b, size_t c)
{
	int err = (int)CALL(posix_memalign);

	if (!err)
		NOTE(*(uintptr_t *)a, c);
	return err;
}

#define ROW(function, size) { .name = #function, .replacement = on_##function },
static struct interposed functions[FUNCTION_COUNT] = { FUNCTIONS(ROW) };

/* C++'s own new calls malloc, and needs no hook. */
static struct interposition allocator = { functions, FUNCTION_COUNT, .needs_one_object = true };

void malloc_hooks_keep(void)
{
	interpose_for_good(&allocator);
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
