#include "agent/sinks/tree.h"

#include "consumer/descendant.h"
#include "control/channel.h"
#include "control/wire.h"
#include "platform/base/array.h"
#include "platform/os/clock.h"
#include "platform/os/waiting.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/queue.h>
#include <unistd.h>

/* Anyone can connect. A sender joins at once, so whoever has not by then is a stranger. */
#define JOIN_TIMEOUT (2 * SECOND)
/* Past this, a sender is cut off, and so comes back with an empty dictionary. */
#define MEMORY_BYTES ((size_t)48 << 20)
#define MOST_MESSAGE_BYTES ((size_t)32 << 20)
#define PAUSE_WHEN_BUSY (10 * MILLISECOND)

enum {
	MOST_SENDERS = 4096,
	MOST_JOIN_BYTES = 256,
	READ_BYTES = 64 << 10,
	/* The rings must not wait for a sender that never stops. */
	READS_IN_A_TURN = 256,
};

struct sender {
	TAILQ_ENTRY(sender) order;
	int socket;
	uint64_t joins_by_ns; /* zero once it has */
	size_t bytes;	      /* its part of the tree's */
	char *unread;
	size_t size, capacity;
	struct descendant descendant;
};

struct tree {
	struct consumer *consumer;
	const char *secret;
	int listener, poller;
	TAILQ_HEAD(, sender) senders; /* those that have yet to join come first */
	size_t count, most, bytes;
};

struct tree *tree_open(const char *address, const char *secret, struct consumer *consumer)
{
	int listener = channel_listen_at(address, &(struct error){ "" });
	struct tree *tree = listener < 0 ? NULL : calloc(1, sizeof(*tree));
	int poller = tree ? epoll_create1(EPOLL_CLOEXEC) : -1;

	if (poller < 0 || epoll_ctl(poller, EPOLL_CTL_ADD, listener,
				    &(struct epoll_event){ .events = EPOLLIN })) {
		descriptors_close(&listener);
		descriptors_close(&poller);
		free(tree);
		return NULL;
	}
	*tree = (struct tree){ consumer, secret, listener, poller,
			       .most = descriptors_affordable(2, MOST_SENDERS) };
	TAILQ_INIT(&tree->senders);
	return tree;
}

static void drop(struct tree *tree, struct sender *sender)
{
	TAILQ_REMOVE(&tree->senders, sender, order);
	tree->count--;
	tree->bytes -= sender->bytes;
	descendant_end(&sender->descendant);
	close(sender->socket);
	free(sender->unread);
	free(sender);
}

/* By the secret and not the user, since a worker may have dropped its privileges. */
static bool admit(struct tree *tree, struct sender *sender, const char *body, size_t size)
{
	char text[MOST_JOIN_BYTES + 1] = "", *rest = memcpy(text, body, size);

	if (strcmp(strsep(&rest, " "), tree->secret) != 0 || !strsep(&rest, " "))
		return false;
	descendant_begin(&sender->descendant, tree->consumer, channel_peer(sender->socket).pid,
			 rest ?: "");
	sender->joins_by_ns = 0;
	TAILQ_REMOVE(&tree->senders, sender, order);
	TAILQ_INSERT_TAIL(&tree->senders, sender, order);
	return true;
}

static bool take_message(struct tree *tree, struct sender *sender, const struct wire_header *header,
			 const char *body)
{
	struct wire_sum sum;

	if (sender->joins_by_ns)
		return header->type == WIRE_JOIN && admit(tree, sender, body, header->size);
	if (header->type == WIRE_ROWS)
		return !descendant_read(&sender->descendant, body, header->size,
					&(struct error){ "" });
	if (header->type != WIRE_SUM || header->size != sizeof(sum) || header->event >= EVENT_COUNT)
		return header->type == WIRE_OK;
	memcpy(&sum, body, sizeof(sum));
	descendant_lose(&sender->descendant, header->event, sum.count, sum.amount);
	return true;
}

static bool take_whole_messages(struct tree *tree, struct sender *sender)
{
	struct wire_header header;
	size_t at = 0;

	for (; sender->size - at >= sizeof(header); at += sizeof(header) + header.size) {
		memcpy(&header, sender->unread + at, sizeof(header));
		if (header.version != WIRE_VERSION ||
		    header.size > (sender->joins_by_ns ? MOST_JOIN_BYTES : MOST_MESSAGE_BYTES))
			return false;
		if (header.size > sender->size - at - sizeof(header))
			break;
		if (!take_message(tree, sender, &header, sender->unread + at + sizeof(header)))
			return false;
	}
	memmove(sender->unread, sender->unread + at, sender->size -= at);
	if (!sender->size) {
		free(sender->unread);
		sender->unread = NULL;
		sender->capacity = 0;
	}
	return true;
}

/* False if there was nothing to read, or it has been dropped. */
static bool read_some(struct tree *tree, struct sender *sender)
{
	size_t wanted =
		sender->joins_by_ns ? sizeof(struct wire_header) + MOST_JOIN_BYTES : READ_BYTES;
	ssize_t got =
		array_reserve(sender->unread, sender->capacity, sender->size + wanted)
			? recv(sender->socket, sender->unread + sender->size, wanted, MSG_DONTWAIT)
			: 0;

	if (got < 0 && errno == EAGAIN)
		return false;
	sender->size += got > 0 ? (size_t)got : 0;

	bool stays = got > 0 && take_whole_messages(tree, sender);

	tree->bytes -= sender->bytes;
	sender->bytes = sender->capacity + descendant_bytes(&sender->descendant);
	tree->bytes += sender->bytes;
	/* One that has more than its share can still be read to its end. */
	if (tree->bytes > MEMORY_BYTES && sender->bytes > 2 * MEMORY_BYTES / (tree->count + 1))
		shutdown(sender->socket, SHUT_RD);
	if (!stays)
		drop(tree, sender);
	return stays;
}

/* With no room, what a sender has sent waits for it in the backlog. */
static bool accept_one(struct tree *tree)
{
	struct sender *sender = tree->count < tree->most ? calloc(1, sizeof(*sender)) : NULL;
	int socket = sender ? accept4(tree->listener, NULL, NULL, SOCK_CLOEXEC) : -1;

	if (socket < 0) {
		free(sender);
		return false;
	}
	sender->socket = socket;
	sender->joins_by_ns = clock_ns(CLOCK_MONOTONIC) + JOIN_TIMEOUT;
	TAILQ_INSERT_HEAD(&tree->senders, sender, order);
	tree->count++;
	epoll_ctl(tree->poller, EPOLL_CTL_ADD, socket,
		  &(struct epoll_event){ EPOLLIN, { .ptr = sender } });
	return true;
}

static void drop_strangers(struct tree *tree)
{
	for (struct sender *sender = TAILQ_FIRST(&tree->senders), *next;
	     sender && sender->joins_by_ns; sender = next) {
		next = TAILQ_NEXT(sender, order);
		if (sender->joins_by_ns < clock_ns(CLOCK_MONOTONIC))
			drop(tree, sender);
	}
}

uint64_t tree_receive(struct tree *tree)
{
	struct epoll_event ready[32];
	size_t reads = 0;

	for (size_t before = SIZE_MAX; reads != before && reads < READS_IN_A_TURN;) {
		int count = epoll_wait(tree->poller, ready, ARRAY_COUNT(ready), 0);

		before = reads;
		for (int i = 0; i < count; i++) {
			if (ready[i].data.ptr)
				read_some(tree, ready[i].data.ptr);
			reads += ready[i].data.ptr || accept_one(tree);
		}
	}
	if (reads >= READS_IN_A_TURN)
		return PAUSE_WHEN_BUSY;
	drop_strangers(tree);
	return THREAD_FOR_EVER;
}

void tree_close(struct tree *tree)
{
	shutdown(tree->listener, SHUT_RDWR);
	do {
		for (struct sender *sender = TAILQ_FIRST(&tree->senders), *next; sender;
		     sender = next) {
			next = TAILQ_NEXT(sender, order);
			shutdown(sender->socket, SHUT_RD);
			while (read_some(tree, sender))
				;
		}
	} while (accept_one(tree));
	close(tree->listener);
	close(tree->poller);
	free(tree);
}
