/* Blocks have boundary tags, and free ones are joined and listed by size. */
#include "platform/os/heap.h"

#include "platform/os/futex.h"

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

enum {
	GRAIN = 16,
	HEADER = 16,
	SMALLEST = 32,
	ARENA_BYTES = 1 << 20,
	/* One that is this large has a mapping to itself. */
	LARGE_BYTES = 256 << 10,
	/* Each power of two is this many lists. */
	STEP_BITS = 2,
	LISTS = 64,
};

struct block {
	/* Of the block before, or zero. In a large one, the distance from its mapping's start. */
	uint32_t before;
	uint16_t epoch; /* the heap's, when its arena was made */
	bool is_free, is_large;
	size_t size;		       /* with the header; zero ends an arena */
	struct block *next, *previous; /* while it is free */
};

struct heap {
	atomic_uint lock;
	_Atomic pid_t pid; /* zero until it is first used */
	uint16_t epoch;
	uint64_t filled; /* a bit for each list that has a block */
	struct block *lists[LISTS], *spare_arena;
	/* The end of the newest arena is still zero, and a page costs nothing until it is written.
	 */
	char *untouched, *untouched_end;
};

_Static_assert(offsetof(struct block, next) == HEADER && sizeof(struct block) == SMALLEST,
	       "the links are where the data was");

static struct heap own_heap;
struct heap *heap_current = &own_heap;

void heap_abandon(void)
{
	*heap_current = (struct heap){ .pid = getpid(), .epoch = heap_current->epoch + 1 };
}

/* A child that no fork hook has seen may find the lock held for ever. */
static struct heap *lock_heap(void)
{
	struct heap *heap = heap_current;

	if (!heap->pid)
		heap->pid = getpid();
	if (futex_try_lock(&heap->lock))
		return heap;
	if (heap->pid != getpid())
		heap_abandon();
	futex_lock(&heap->lock);
	return heap;
}

static struct block *block_at(void *base, ptrdiff_t offset)
{
	return (struct block *)((char *)base + offset);
}

static unsigned list_of(size_t size)
{
	unsigned shift = 63 - (unsigned)__builtin_clzl(size) - STEP_BITS;

	return ((shift - 4 + STEP_BITS) << STEP_BITS) + (unsigned)(size >> shift) -
	       (2 << STEP_BITS);
}

static void enlist(struct heap *heap, struct block *block)
{
	unsigned list = list_of(block->size);

	block->is_free = true;
	block->previous = NULL;
	block->next = heap->lists[list];
	if (block->next)
		block->next->previous = block;
	heap->lists[list] = block;
	heap->filled |= UINT64_C(1) << list;
}

static void delist(struct heap *heap, struct block *block)
{
	unsigned list = list_of(block->size);

	block->is_free = false;
	if (block->next)
		block->next->previous = block->previous;
	if (block->previous)
		block->previous->next = block->next;
	else if (!(heap->lists[list] = block->next))
		heap->filled &= ~(UINT64_C(1) << list);
	if (block == heap->spare_arena)
		heap->spare_arena = NULL;
}

static void set_size(struct block *block, size_t size)
{
	block->size = size;
	block_at(block, (ptrdiff_t)size)->before = (uint32_t)size;
}

static void absorb_next(struct heap *heap, struct block *block)
{
	struct block *next = block_at(block, (ptrdiff_t)block->size);

	if (!next->is_free)
		return;
	delist(heap, next);
	set_size(block, block->size + next->size);
}

static void release(struct heap *heap, struct block *block)
{
	struct block *before = block_at(block, -(ptrdiff_t)block->before);

	absorb_next(heap, block);
	if (before->is_free) {
		delist(heap, before);
		set_size(before, before->size + block->size);
		block = before;
	}
	if (block->size == ARENA_BYTES - HEADER && heap->spare_arena) {
		munmap(block, ARENA_BYTES);
		heap->untouched = heap->untouched_end = NULL;
		return;
	}
	if (block->size == ARENA_BYTES - HEADER)
		heap->spare_arena = block;
	enlist(heap, block);
}

/* Returns the second part. */
static struct block *split(struct block *block, size_t size)
{
	struct block *rest = block_at(block, (ptrdiff_t)size);

	*rest = (struct block){ .epoch = block->epoch };
	set_size(rest, block->size - size);
	set_size(block, size);
	return rest;
}

static void trim(struct heap *heap, struct block *block, size_t size)
{
	if (block->size >= size + SMALLEST)
		release(heap, split(block, size));

	char *end = (char *)block + block->size;

	if (end + SMALLEST > heap->untouched && end <= heap->untouched_end)
		heap->untouched = end + SMALLEST;
}

static void *map(size_t size)
{
	void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (start == MAP_FAILED)
		return NULL;
	/* Neighbouring arenas would be merged into a huge page. */
	madvise(start, size, MADV_NOHUGEPAGE);
	return start;
}

static struct block *take(struct heap *heap, size_t size)
{
	unsigned list = list_of(size);
	uint64_t larger = heap->filled & -(UINT64_C(2) << list);
	struct block *block = heap->lists[list];

	if (!block || block->size < size)
		block = larger ? heap->lists[__builtin_ctzll(larger)] : NULL;
	if (block) {
		delist(heap, block);
	} else if ((block = map(ARENA_BYTES))) {
		block->epoch = heap->epoch;
		set_size(block, ARENA_BYTES - HEADER);
		heap->untouched = (char *)block + SMALLEST;
		heap->untouched_end = (char *)block + block->size;
	}
	return block;
}

static size_t size_for(size_t wanted)
{
	return MAX(roundup(wanted + HEADER, GRAIN), SMALLEST);
}

static size_t padding_for(const void *start, size_t alignment)
{
	return -((uintptr_t)start + HEADER) & (alignment - 1);
}

static void *allocate_large(size_t alignment, size_t size)
{
	void *start = size < PTRDIFF_MAX - alignment ? map(size + alignment) : NULL;

	if (!start) {
		errno = ENOMEM;
		return NULL;
	}

	size_t padding = padding_for(start, alignment);
	struct block *block = block_at(start, (ptrdiff_t)padding);

	block->before = (uint32_t)padding;
	block->is_large = true;
	block->size = size + alignment - padding;
	return &block->next;
}

void *heap_allocate_aligned(size_t alignment, size_t size)
{
	alignment = MAX(alignment, GRAIN);
	if (size >= LARGE_BYTES || alignment >= LARGE_BYTES)
		return allocate_large(alignment, size);

	size_t slack = alignment > GRAIN ? alignment + SMALLEST : 0;
	struct heap *heap = lock_heap();
	struct block *block = take(heap, size_for(size) + slack);

	if (block && slack) {
		struct block *padding = block;

		block = split(padding,
			      SMALLEST + padding_for(block_at(padding, SMALLEST), alignment));
		release(heap, padding);
	}
	if (block)
		trim(heap, block, size_for(size));
	futex_unlock(&heap->lock);
	return block ? &block->next : NULL;
}

void *heap_allocate(size_t size)
{
	return heap_allocate_aligned(GRAIN, size);
}

void *heap_allocate_zeroed(size_t size)
{
	if (size >= LARGE_BYTES)
		return heap_allocate(size);

	struct heap *heap = lock_heap();
	struct block *block = take(heap, size_for(size));
	char *memory = block ? (char *)&block->next : NULL;
	size_t used = size;

	if (block && (char *)block + block->size == heap->untouched_end)
		used = MIN(size, (size_t)(heap->untouched - memory));
	if (block)
		trim(heap, block, size_for(size));
	futex_unlock(&heap->lock);
	return memory ? memset(memory, 0, used) : NULL;
}

void heap_free(void *memory)
{
	struct block *block = memory ? block_at(memory, -HEADER) : NULL;
	int saved_errno = errno;

	if (block && block->is_large) {
		munmap((char *)block - block->before, block->before + block->size);
	} else if (block) {
		struct heap *heap = lock_heap();

		if (block->epoch == heap->epoch)
			release(heap, block);
		futex_unlock(&heap->lock);
	}
	errno = saved_errno;
}

static bool resize_in_place(struct block *block, size_t size)
{
	struct heap *heap = lock_heap();
	const struct block *next = block_at(block, (ptrdiff_t)block->size);
	bool fits = block->epoch == heap->epoch &&
		    block->size + (next->is_free ? next->size : 0) >= size;

	if (fits) {
		absorb_next(heap, block);
		trim(heap, block, size);
	}
	futex_unlock(&heap->lock);
	return fits;
}

void *heap_resize(void *memory, size_t size)
{
	struct block *block = memory ? block_at(memory, -HEADER) : NULL;

	if (block && !block->is_large && size < LARGE_BYTES &&
	    resize_in_place(block, size_for(size)))
		return memory;
	if (block && block->is_large && !block->before && size >= LARGE_BYTES &&
	    size < PTRDIFF_MAX) {
		block = mremap(block, block->size, size + HEADER, MREMAP_MAYMOVE);
		if (block == MAP_FAILED)
			return NULL;
		block->size = size + HEADER;
		return &block->next;
	}

	void *moved = heap_allocate(size);

	if (moved && block) {
		memcpy(moved, memory, MIN(size, block->size - HEADER));
		heap_free(memory);
	}
	return moved;
}
