#include "walker/native/memory.h"

#include <sys/uio.h>
#include <unistd.h>

bool memory_read(uintptr_t address, void *to, size_t size)
{
	struct iovec local = { to, size }, remote = { (void *)address, size };

	/* Not the process's id: its first thread may have ended. */
	return process_vm_readv(gettid(), &local, 1, &remote, 1, 0) == (ssize_t)size;
}

bool memory_is_identity(const struct image *image, const void *bytes)
{
	struct guard guard = { 0 };
	uint64_t hash;

	return image_hash(&guard, (uintptr_t)bytes, image->identity_size, &hash) &&
	       hash == image->identity_hash;
}

bool memory_holds(const struct image *image)
{
	char identity[MEMORY_MAX_IDENTITY];

	return memory_read(image->base + image->identity, identity, image->identity_size) &&
	       memory_is_identity(image, identity);
}
