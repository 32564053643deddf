#include "cli/cli.h"

#include "platform/base/array.h"
#include "platform/base/text.h"
#include "platform/os/proc.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>

void cli_say(const char *format, ...)
{
	char text[PATH_MAX + 512], repaired[3 * sizeof(text)];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	repaired[text_repair(repaired, text, strlen(text))] = '\0';
	fputs("sigwalk: ", stderr);
	text_print(stderr, repaired);
	fputc('\n', stderr);
}

int cli_status(int err, const struct error *error)
{
	if (err)
		cli_say("%s", error->text);
	return err ? EXIT_FAILURE : EXIT_SUCCESS;
}

int cli_take_interrupts(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGHUP);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	return signalfd(-1, &signals, SFD_CLOEXEC);
}

/* Beside this program in a build, or in `installed` from there. */
static int find(const char *name, const char *installed, char path[PATH_MAX], struct error *error)
{
	const char *const places[] = { ".", installed };
	char folder[PATH_MAX], candidate[PATH_MAX + 64];

	if (!realpath(proc_program().text, folder))
		return error_from_errno(error, "cannot tell where sigwalk is installed");
	*basename(folder) = '\0';
	for (size_t i = 0; i < ARRAY_COUNT(places); i++) {
		snprintf(candidate, sizeof(candidate), "%s%s/%s", folder, places[i], name);
		if (realpath(candidate, path))
			return 0;
	}
	return error_set(error, ENOENT, "%s is neither in %s nor in %s", name, folder, installed);
}

int cli_find_library(char path[PATH_MAX], struct error *error)
{
	return find("libsigwalk.so", "../lib", path, error);
}

int cli_find_jar(char path[PATH_MAX], struct error *error)
{
	return find("sigwalk.jar", "../share/java", path, error);
}
