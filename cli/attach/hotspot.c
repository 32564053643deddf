#include "cli/attach/hotspot.h"

#include "cli/attach/interrupt.h"
#include "cli/attach/jvm.h"
#include "platform/base/array.h"
#include "platform/os/clock.h"
#include "platform/os/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum {
	MAX_ARGUMENT = 1024, /* the JVM drops a request with a longer one */
	MAX_FLAGS_TEXT = 1 << 20,
};

static bool file_holds(const struct process *process, const char *name, const char *flag)
{
	FILE *file = process_file(process, name);
	char *text = malloc(MAX_FLAGS_TEXT);
	size_t size = file && text ? fread(text, 1, MAX_FLAGS_TEXT, file) : 0;
	bool found = size > 0 && memmem(text, size, flag, strlen(flag));

	free(text);
	if (file)
		fclose(file);
	return found;
}

/* Its counters file lists flags that came from an @file or from a program that embeds it. */
static bool has_flag(const struct process *process, const char *flag)
{
	char counters[PATH_MAX] = "root";

	return file_holds(process, "cmdline", flag) || file_holds(process, "environ", flag) ||
	       (process_maps(process, "/hsperfdata_", counters + 4, sizeof(counters) - 4) > 0 &&
		file_holds(process, counters, flag));
}

static bool is_ready_for_signal(const struct process *process)
{
	if (!process->catches_quit)
		return false;
	/* Until the service thread has started, the JVM may drop the signal or delete its new
	 * socket. The kernel takes 15 bytes of "Signal Dispatcher": its start or, from JDK 27, both
	 * its ends. */
	if (process_count_threads(process, "Signal Dispatch") ||
	    process_count_threads(process, "Signal ..atcher"))
		return process_count_threads(process, "Service Thread");
	/* Early builds of JDK 8 do not name their threads. */
	return !process_count_threads(process, "VM Thread") &&
	       process_maps(process, "/hsperfdata_", NULL, 0) > 0 &&
	       process_maps(process, "/lib/amd64/", NULL, 0) > 0;
}

/* Returns a socket, or -1 if the JVM is not listening. It admits only its own user and group. */
static int connect_to_jvm(const struct process *process, int tmp)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	struct timeval timeout = { .tv_sec = JVM_REPLY_TIMEOUT_S };
	struct ucred peer;
	socklen_t size = sizeof(peer);
	struct error unused;

	snprintf(address.sun_path, sizeof(address.sun_path), "%s/.java_pid%d",
		 proc_path_of(tmp).text, process->inner_pid);
	if (process_become(process, &unused))
		return -1;

	int jvm = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	bool is_genuine =
		jvm >= 0 && !setsockopt(jvm, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)) &&
		!setsockopt(jvm, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) &&
		!connect(jvm, (struct sockaddr *)&address, sizeof(address)) &&
		!getsockopt(jvm, SOL_SOCKET, SO_PEERCRED, &peer, &size) && peer.pid == process->pid;

	process_unbecome();
	if (!is_genuine && jvm >= 0)
		close(jvm);
	return is_genuine ? jvm : -1;
}

/* Returns the file, locked, since a second client's signal would make the JVM print its threads. */
static int create_trigger(const struct process *process, int tmp, const char *name,
			  struct error *error)
{
	struct stat status;
	int err = process_become(process, error);

	if (err)
		return err;

	int trigger =
		openat(tmp, name, O_RDONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);

	process_unbecome();
	if (trigger < 0)
		return error_from_errno(error, "cannot create /tmp/%s for process %d", name,
					process->pid);
	if (fstat(trigger, &status) != 0 || status.st_uid != process->uid) {
		close(trigger);
		return error_set(error, EPERM, "/tmp/%s belongs to another user: remove it", name);
	}
	flock(trigger, LOCK_EX);
	return trigger;
}

static int signal_and_connect(struct process *process, int tmp, struct error *error)
{
	uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + JVM_TIMEOUT;
	int jvm = connect_to_jvm(process, tmp);

	if (jvm >= 0)
		return jvm;
	/* The lock may have taken a while. */
	if (process_refresh(process, error) == 0 && is_ready_for_signal(process) &&
	    kill(process->pid, SIGQUIT) != 0)
		return error_from_errno(error, "cannot signal process %d", process->pid);
	while ((jvm = connect_to_jvm(process, tmp)) < 0 &&
	       jvm_wait_a_little(process, deadline, error))
		;
	if (jvm >= 0)
		return jvm;
	return process_refresh(process, error)
		       ?: error_set(error, ETIMEDOUT,
				    "process %d did not open /tmp/.java_pid%d: if it is not "
				    "hung, " JVM_INSTEAD,
				    process->pid, process->inner_pid);
}

static int start_listener(struct process *process, int tmp, struct error *error)
{
	char name[32];

	snprintf(name, sizeof(name), ".attach_pid%d", process->inner_pid);

	int trigger = create_trigger(process, tmp, name, error);

	if (trigger < 0)
		return trigger;

	int jvm = signal_and_connect(process, tmp, error);

	unlinkat(tmp, name, 0);
	close(trigger);
	return jvm;
}

/* Returns a socket, or -errno. */
static int reach_jvm(struct process *process, int tmp, struct error *error)
{
	uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + JVM_TIMEOUT;
	bool reduces_signals;

	do {
		int jvm = connect_to_jvm(process, tmp);

		if (jvm >= 0)
			return jvm;
		if (has_flag(process, "-XX:+DisableAttachMechanism"))
			return error_set(
				error, ENOTSUP,
				"process %d runs with -XX:+DisableAttachMechanism: " JVM_INSTEAD,
				process->pid);
		/* Such a JVM listens from its start, and never handles SIGQUIT. */
		reduces_signals =
			has_flag(process, "-Xrs") || has_flag(process, "-XX:+ReduceSignalUsage");
		if (!reduces_signals && is_ready_for_signal(process))
			return start_listener(process, tmp, error);
		if (reduces_signals && process_count_threads(process, "Attach Listener") &&
		    deadline > clock_ns(CLOCK_MONOTONIC) + 2 * SECOND)
			deadline = clock_ns(CLOCK_MONOTONIC) + 2 * SECOND;
	} while (!interrupt_is_pending() && jvm_wait_a_little(process, deadline, error));

	if (process_refresh(process, error))
		return -ESRCH;
	if (reduces_signals)
		return error_set(
			error, ENOTSUP,
			"process %d runs with -Xrs and its /tmp/.java_pid%d is gone: " JVM_INSTEAD,
			process->pid, process->inner_pid);
	return error_set(
		error, EBUSY,
		"process %d has no JVM that has finished starting: try later, or " JVM_INSTEAD,
		process->pid);
}

int hotspot_read_reply(char *reply, struct error *error)
{
	const char *status = strsep(&reply, "\n");
	const char *detail = reply ? reply : "";

	for (char *at = reply; at && (at = strchr(at, '\n'));)
		*at = at[1] ? ' ' : '\0';
	if (!*status)
		return error_set(
			error, EPERM,
			"the JVM hung up: run sigwalk with its user and group, or as root");
	/* Agent_OnAttach's result is bare on JDK 8. */
	if (strcmp(status, "0") == 0 &&
	    (strcmp(detail, "0") == 0 || strcmp(detail, "return code: 0") == 0))
		return 0;
	if (strstr(detail, "live phase"))
		return error_set(error, EAGAIN, "the JVM is still starting: try again later");
	if (strstr(detail, "EnableDynamicAgentLoading"))
		return error_set(error, ENOTSUP,
				 "the JVM runs with -XX:-EnableDynamicAgentLoading: " JVM_INSTEAD);
	if (strcmp(status, "0") == 0 && (strstr(detail, "return code") || strlen(detail) < 4))
		return error_set(error, EIO, JVM_REFUSED);
	return error_set(error, EIO, "the JVM could not load the library: %.300s",
			 *detail ? detail : "it needs glibc, and a /tmp that allows execution");
}

static int ask_to_load(int jvm, const char *library, const char *options, struct error *error)
{
	/* The protocol's version, the command and its three arguments. */
	const char *const words[] = { "1", "load", library, *library == '/' ? "true" : "false",
				      options };
	char reply[1024];
	size_t size = 0;
	ssize_t got = 0;

	for (size_t i = 0; got >= 0 && i < ARRAY_COUNT(words); i++)
		got = send(jvm, words[i], strlen(words[i]) + 1, MSG_NOSIGNAL);
	while ((got = recv(jvm, reply + size, sizeof(reply) - 1 - size, 0)) > 0)
		size += (size_t)got;
	if (got < 0 && errno == EAGAIN)
		return error_set(error, ETIMEDOUT, "the JVM does not answer");
	reply[size] = '\0';
	return hotspot_read_reply(reply, error);
}

int hotspot_load(struct process *process, int tmp, const char *library, const char *options,
		 struct error *error)
{
	uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + JVM_TIMEOUT;
	int err;

	if (strlen(library) > MAX_ARGUMENT)
		return error_set(error, ENAMETOOLONG, "the library's path is too long for the JVM");
	do {
		int jvm = reach_jvm(process, tmp, error);

		if (jvm < 0)
			return jvm;
		err = ask_to_load(jvm, library, options, error);
		close(jvm);
	} while (err == -EAGAIN && jvm_wait_a_little(process, deadline, error));
	return err;
}
