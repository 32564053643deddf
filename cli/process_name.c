#include "cli/process_name.h"

#include "control/java_command.h"
#include "platform/base/text.h"
#include "platform/base/writer.h"
#include "platform/os/process.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct search {
	const char *name;
	pid_t found;
	unsigned count;
	struct writer pids;
};

/* `main` is a class, a jar's path or MODULE/CLASS. */
static bool names_main(const char *name, const char *main)
{
	const char *last = basename(main), *dot = strrchr(last, '.');

	if (!strcasecmp(name, main) || !strcasecmp(name, last))
		return true;
	if (dot && (text_has_ending(last, ".jar") || text_has_ending(last, ".java")))
		return strlen(name) == (size_t)(dot - last) &&
		       !strncasecmp(name, last, strlen(name));
	return dot && !strcasecmp(name, dot + 1);
}

static bool command_has_name(FILE *words, const char *name)
{
	char *word = NULL;
	size_t size = 0;
	bool has_program = getdelim(&word, &size, '\0', words) > 0;
	bool matches = has_program && (!strcasecmp(name, basename(word)) || !strcmp(name, word));
	bool is_java = has_program && strcmp(basename(word), "java") == 0;

	for (bool is_value = false;
	     is_java && !matches && getdelim(&word, &size, '\0', words) > 0;) {
		if (java_word_is_program(word, &is_value)) {
			matches = names_main(name, word);
			break;
		}
	}
	free(word);
	return matches;
}

static void consider(long pid, void *context)
{
	struct search *search = context;
	struct process process;
	struct error unused;

	if (pid == getpid() || process_open(&process, (pid_t)pid, &unused))
		return;

	FILE *words = process.state != 'Z' && (getuid() == 0 || getuid() == process.uid)
			      ? process_file(&process, "cmdline")
			      : NULL;

	if (words &&
	    (!strcasecmp(process.name, search->name) || command_has_name(words, search->name))) {
		search->found = process.pid;
		writer_printf(&search->pids, "%s%ld", search->count++ ? ", " : "", pid);
	}
	if (words)
		fclose(words);
	process_close(&process);
}

int process_name_find(const char *name, pid_t *pid, struct error *error)
{
	struct search search = { .name = name };
	int err = process_list(consider, &search);

	if (err)
		error_set(error, -err, "cannot list the processes: %s", strerror(-err));
	else if (search.count == 0)
		err = error_set(error, ESRCH,
				"no process of yours runs '%.100s': see 'sigwalk list'", name);
	else if (search.count > 1)
		err = error_set(error, EINVAL, "%u processes run '%.100s': give one of %.200s",
				search.count, name, writer_string(&search.pids));
	*pid = search.found;
	writer_close(&search.pids);
	return err;
}
