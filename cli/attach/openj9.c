#include "cli/attach/openj9.h"

#include "cli/attach/interrupt.h"
#include "cli/attach/jvm.h"
#include "platform/os/descriptors.h"
#include "platform/os/random.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <netinet/in.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sem.h>
#include <sys/stat.h>
#include <unistd.h>

#define COMMON_FOLDER ".com_ibm_tools_attach"
#define REPLY_FILE "replyInfo"
/* The folder is anyone's to write in. */
#define CAREFULLY (O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)

enum {
	PROJECT = 0xa1, /* of the semaphore's key */
	MOST_HELD = 512,
	ACCEPT_POLL_MS = 50,
	GREETING_TIMEOUT_S = 2,
	MESSAGE_SIZE = 1024,
};

struct call {
	struct process *process;
	uint64_t deadline;
	int tmp, common, own, listener;
	char key[33];
	/* A JVM that has been woken waits for its lock, and so cannot take another's turn. */
	int locks[1 + MOST_HELD];
	size_t lock_count;
	key_t semaphore;
	short posts;
};

static bool may_go_on(struct call *call, struct error *error)
{
	return !interrupt_is_pending() && jvm_wait_a_little(call->process, call->deadline, error);
}

/* Root opens these files as the JVM's user, who could have made them links to any other. */
static int open_as_user(const struct call *call, int folder, const char *name, int flags,
			mode_t mode)
{
	struct error unused;

	if (process_become(call->process, &unused))
		return -1;

	int file = openat(folder, name, flags | CAREFULLY, mode);

	process_unbecome();
	return file;
}

static void for_each_folder(struct call *call, void (*visit)(struct call *, int *folder))
{
	DIR *list = opendir(proc_path_of(call->common).text);

	for (struct dirent *entry; list && (entry = readdir(list));) {
		int folder = *entry->d_name == '.' ? -1
						   : openat(call->common, entry->d_name,
							    O_PATH | O_DIRECTORY | CAREFULLY);

		if (folder >= 0)
			visit(call, &folder);
		descriptors_close(&folder);
	}
	if (list)
		closedir(list);
}

static int64_t time_advertised(const struct call *call, int folder)
{
	char text[8192], line[32];
	struct stat status;
	int file = open_as_user(call, folder, "attachInfo", O_RDONLY, 0);
	ssize_t size = file >= 0 && fstat(file, &status) == 0 && status.st_uid == call->process->uid
			       ? read(file, text, sizeof(text))
			       : 0;

	descriptors_close(&file);
	snprintf(line, sizeof(line), "\nprocessId=%d\n", call->process->inner_pid);
	return size > 0 && memmem(text, (size_t)size, line, strlen(line))
		       ? status.st_mtim.tv_sec * (int64_t)SECOND + status.st_mtim.tv_nsec
		       : 0;
}

/* A folder has any name, and an earlier JVM with the same pid may have left one. */
static void keep_if_own(struct call *call, int *folder)
{
	if (time_advertised(call, *folder) <= time_advertised(call, call->own))
		return;
	descriptors_close(&call->own);
	call->own = *folder;
	*folder = -1;
}

static int find_folders(struct call *call, struct error *error)
{
	do {
		if (call->common < 0)
			call->common =
				openat(call->tmp, COMMON_FOLDER, O_PATH | O_DIRECTORY | CAREFULLY);
		for_each_folder(call, keep_if_own);
	} while (call->own < 0 && may_go_on(call, error));
	if (call->own >= 0)
		return 0;
	return process_refresh(call->process, error)
		       ?: error_set(error, ENOTSUP,
				    "process %d is OpenJ9, but is not listed in /tmp/" COMMON_FOLDER
				    ". It may be starting, or have "
				    "-Dcom.ibm.tools.attach.enable=no: " JVM_INSTEAD,
				    call->process->pid);
}

static bool hold_lock(struct call *call, int folder, const char *name, int flags)
{
	mode_t mask = umask(0);
	int file = call->lock_count <= MOST_HELD
			   ? open_as_user(call, folder, name, O_WRONLY | flags, 0666)
			   : -1;

	umask(mask);
	if (file >= 0 && fcntl(file, F_SETLK, &(struct flock){ .l_type = F_WRLCK }) == 0) {
		call->locks[call->lock_count++] = file;
		return true;
	}
	descriptors_close(&file);
	return false;
}

static void hold_back(struct call *call, int *folder) /* NOLINT(readability-non-const-parameter) */
{
	hold_lock(call, *folder, "attachNotificationSync", 0);
	call->posts = (short)(call->posts + (call->posts < SHRT_MAX));
}

/* Under fs.protected_regular, another user's file opens only without O_CREAT. */
static int lock_all(struct call *call, struct error *error)
{
	while (!hold_lock(call, call->common, "_attachlock", 0) &&
	       !hold_lock(call, call->common, "_attachlock", O_CREAT))
		if (!may_go_on(call, error))
			return error_set(error, EBUSY,
					 "cannot lock /tmp/" COMMON_FOLDER
					 "/_attachlock: another tool may be attaching");
	for_each_folder(call, hold_back);
	return 0;
}

static int invite(struct call *call, struct error *error)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr = { htonl(INADDR_LOOPBACK) } };
	socklen_t size = sizeof(address);
	uint64_t secret[2];

	call->listener = process_open_socket(call->process, AF_INET);
	if (call->listener < 0)
		return error_set(error, EPERM,
				 "cannot enter the network of process %d: run sigwalk as root",
				 call->process->pid);
	if (bind(call->listener, (struct sockaddr *)&address, size) != 0 ||
	    listen(call->listener, SOMAXCONN) != 0 ||
	    getsockname(call->listener, (struct sockaddr *)&address, &size) != 0 ||
	    !random_secret(secret, sizeof(secret)))
		return error_from_errno(error, "cannot listen on loopback for process %d",
					call->process->pid);
	snprintf(call->key, sizeof(call->key), "%016" PRIx64 "%016" PRIx64, secret[0], secret[1]);
	unlinkat(call->own, REPLY_FILE, 0);

	int file = open_as_user(call, call->own, REPLY_FILE, O_WRONLY | O_CREAT | O_EXCL, 0600);
	int err = file < 0 || dprintf(file, "%s\n%d\n", call->key, ntohs(address.sin_port)) < 0
			  ? error_from_errno(error, "cannot write in /tmp/" COMMON_FOLDER)
			  : 0;

	descriptors_close(&file);
	return err;
}

static int post(void *argument)
{
	const struct call *call = argument;

	return semop(semget(call->semaphore, 0, 0), &(struct sembuf){ .sem_op = call->posts }, 1);
}

/* Folders that dead JVMs have left took none. */
static int take_back_posts(void *argument)
{
	const struct call *call = argument;
	int semaphore = semget(call->semaphore, 0, 0), left = call->posts;

	while (left-- > 0 &&
	       semop(semaphore, &(struct sembuf){ .sem_op = -1, .sem_flg = IPC_NOWAIT }, 1) == 0)
		;
	return 0;
}

/* A message ends in a NUL. */
static bool receive(int jvm, char message[MESSAGE_SIZE], time_t seconds)
{
	setsockopt(jvm, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ .tv_sec = seconds },
		   sizeof(struct timeval));
	for (size_t size = 0; size < MESSAGE_SIZE && recv(jvm, message + size, 1, 0) == 1; size++)
		if (!message[size])
			return true;
	return false;
}

/* Returns a socket, or -errno. Any process may connect, but only the JVM knows the key. */
static int accept_jvm(struct call *call, struct error *error)
{
	char message[MESSAGE_SIZE];

	do {
		int jvm = poll(&(struct pollfd){ call->listener, POLLIN, 0 }, 1, ACCEPT_POLL_MS) > 0
				  ? accept4(call->listener, NULL, NULL, SOCK_CLOEXEC)
				  : -1;

		if (jvm >= 0 && receive(jvm, message, GREETING_TIMEOUT_S) &&
		    strstr(message, call->key))
			return jvm;
		descriptors_close(&jvm);
	} while (may_go_on(call, error));
	return process_refresh(call->process, error)
		       ?: error_set(error, ETIMEDOUT,
				    "process %d did not answer: if it is not hung, " JVM_INSTEAD,
				    call->process->pid);
}

static int wake_and_accept(struct call *call, struct error *error)
{
	char path[sizeof(struct proc_path) + sizeof("/_notifier")];

	snprintf(path, sizeof(path), "%s/_notifier", proc_path_of(call->common).text);
	call->semaphore = ftok(path, PROJECT);
	if (call->semaphore == -1 || process_visit(call->process, "ns/ipc", post, call) != 0)
		return error_set(error, EPERM,
				 "cannot reach the semaphore that process %d waits on: run sigwalk "
				 "as root, or " JVM_INSTEAD,
				 call->process->pid);

	int jvm = accept_jvm(call, error);

	process_visit(call->process, "ns/ipc", take_back_posts, call);
	return jvm;
}

/* Returns a socket, or -errno. */
static int reach_jvm(struct process *process, int tmp, struct error *error)
{
	struct call call = { process,	clock_ns(CLOCK_MONOTONIC) + JVM_TIMEOUT,
			     tmp,	.common = -1,
			     .own = -1, .listener = -1 };
	int jvm = find_folders(&call, error) ?: lock_all(&call, error) ?: invite(&call, error) ?: wake_and_accept(&call, error);

	if (*call.key)
		unlinkat(call.own, REPLY_FILE, 0);
	while (call.lock_count > 0)
		close(call.locks[--call.lock_count]);
	descriptors_close(&call.listener);
	descriptors_close(&call.own);
	descriptors_close(&call.common);
	return jvm;
}

static int ask_to_load(int jvm, const char *library, const char *options, struct error *error)
{
	char message[PATH_MAX + MESSAGE_SIZE];

	snprintf(message, sizeof(message), "ATTACH_LOADAGENTPATH(%s,%s)", library, options);
	if (send(jvm, message, strlen(message) + 1, MSG_NOSIGNAL) < 0 ||
	    !receive(jvm, message, JVM_REPLY_TIMEOUT_S))
		return error_set(error, ETIMEDOUT, "the JVM does not answer");
	send(jvm, "ATTACH_DETACH", sizeof("ATTACH_DETACH"), MSG_NOSIGNAL);
	if (strcmp(message, "ATTACH_ACK") == 0)
		return 0;
	if (strstr(message, "AgentInitializationException"))
		return error_set(error, EIO, JVM_REFUSED);
	return error_set(error, EIO,
			 "the JVM could not load the library, as with "
			 "-XX:-EnableDynamicAgentLoading: %.300s",
			 message);
}

int openj9_attach(struct process *process, int tmp, const char *library, const char *options,
		  struct error *error)
{
	if (strchr(library, ','))
		return error_set(error, EINVAL, "OpenJ9 cannot load %s, since its path has a comma",
				 library);

	int jvm = reach_jvm(process, tmp, error);
	int err = jvm < 0 ? jvm : ask_to_load(jvm, library, options, error);

	if (jvm >= 0)
		close(jvm);
	return err;
}
