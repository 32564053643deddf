/* transferring.c - hosts whose descriptors and transfers an attach must leave as they are. Each
 * says when it is ready, and runs until its input ends. */
#include "tests/hosts/host.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>

enum {
	HALF = 8 << 20
};

static char bytes[2 * HALF];

static bool goes_on(void)
{
	static bool has_begun;

	if (!has_begun)
		expect(write(STDOUT_FILENO, "\n", 1) == 1);
	has_begun = true;
	return poll(&(struct pollfd){ STDIN_FILENO, .events = POLLIN }, 1, 0) == 0;
}

static void *open_the_lowest(void *unused)
{
	while (goes_on()) {
		for (int i = 0; i < 100; i++) {
			int fd = open("/dev/null", O_RDONLY);

			expect(fd == 3 && close(fd) == 0);
		}
	}
	return unused;
}

static void lowest_number(void)
{
	pthread_join(spawn(open_the_lowest, NULL, 0), NULL);
}

/* Returns our end of a socket whose other end is a child's, which takes all or gives halves. */
static int connect_to_child(bool child_sends)
{
	int ends[2];

	expect(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
	if (fork() == 0) {
		close(ends[0]);
		while (child_sends ? write(ends[1], bytes, 64) > 0 && !sleep_for(20 * MILLISECOND)
				   : read(ends[1], bytes, HALF) > 0)
			;
		_exit(0);
	}
	close(ends[1]);
	return ends[0];
}

static void sends(void)
{
	struct iovec halves[] = { { bytes, HALF }, { bytes + HALF, HALF } };
	int socket = connect_to_child(false), file = open(".", O_TMPFILE | O_RDWR, 0600);

	expect(write(file, bytes, HALF) == HALF);
	while (goes_on()) {
		expect(writev(socket, halves, 2) == sizeof(bytes));
		expect(sendmsg(socket, &(struct msghdr){ .msg_iov = halves, .msg_iovlen = 2 }, 0) ==
		       sizeof(bytes));
		expect(sendfile(socket, file, &(off_t){ 0 }, HALF) == HALF);
		burn(MILLISECOND);
	}
}

static void receives(void)
{
	int socket = connect_to_child(true);

	while (goes_on()) {
		expect(recv(socket, bytes, 640, MSG_WAITALL) == 640);
		burn(5 * MILLISECOND);
	}
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "lowest-number", lowest_number },
		{ "sends", sends },
		{ "receives", receives },
	};

	return run_scenario(argc > 1 ? argv[1] : NULL, scenarios, ARRAY_COUNT(scenarios));
}
