#include "cli/attach/transfer.h"

#include <limits.h>
#include <sys/socket.h>

static bool read_remote(pid_t tid, uintptr_t address, void *to, size_t size)
{
	return process_vm_readv(tid, &(struct iovec){ to, size }, 1,
				&(struct iovec){ (void *)address, size }, 1, 0) == (ssize_t)size;
}

static uintptr_t flags_of(const struct traced_call *call)
{
	if (call->number == SYS_recvfrom || call->number == SYS_sendto)
		return call->arguments[3];
	return call->number == SYS_recvmsg || call->number == SYS_sendmsg ? call->arguments[2] : 0;
}

bool transfer_waits_for_all(const struct traced_call *call)
{
	return (call->number == SYS_recvfrom || call->number == SYS_recvmsg) &&
	       (flags_of(call) & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL;
}

/* What is left of the first buffer that is not done. */
static struct iovec next_piece(pid_t tid, uintptr_t list, size_t count, size_t moved)
{
	struct iovec piece;

	for (size_t i = 0; i < count && i < IOV_MAX &&
			   read_remote(tid, list + i * sizeof(piece), &piece, sizeof(piece));
	     i++, moved -= piece.iov_len)
		if (moved < piece.iov_len)
			return (struct iovec){ (char *)piece.iov_base + moved,
					       piece.iov_len - moved };
	return (struct iovec){ 0 };
}

static struct iovec rest_of_buffers(pid_t tid, const struct traced_call *call, size_t moved)
{
	const uintptr_t *given = call->arguments;
	struct msghdr message = { 0 };

	switch (call->number) {
	case SYS_writev:
		return next_piece(tid, given[1], given[2], moved);
	case SYS_sendmsg:
	case SYS_recvmsg:
		read_remote(tid, given[1], &message, sizeof(message));
		return next_piece(tid, (uintptr_t)message.msg_iov, message.msg_iovlen, moved);
	default:
		return (struct iovec){ (void *)(given[1] + moved),
				       given[2] > moved ? given[2] - moved : 0 };
	}
}

bool transfer_rest(pid_t tid, const struct traced_call *call, long moved, struct traced_call *rest)
{
	bool writes = call->number == SYS_write || call->number == SYS_writev;
	bool sends = call->number == SYS_sendto || call->number == SYS_sendmsg;

	if (moved <= 0)
		return false;
	/* The kernel has moved its offset on. */
	if (call->number == SYS_sendfile) {
		*rest = *call;
		rest->arguments[3] -= (uintptr_t)moved;
		return (uintptr_t)moved < call->arguments[3];
	}
	if (!writes && !sends && !transfer_waits_for_all(call))
		return false;

	struct iovec piece = rest_of_buffers(tid, call, (size_t)moved);

	*rest = (struct traced_call){ writes  ? SYS_write
				      : sends ? SYS_sendto
					      : SYS_recvfrom,
				      .arguments = { call->arguments[0], (uintptr_t)piece.iov_base,
						     piece.iov_len, flags_of(call) } };
	return piece.iov_len > 0;
}

size_t transfer_size_of(const struct traced_call *rest)
{
	return rest->arguments[rest->number == SYS_sendfile ? 3 : 2];
}
