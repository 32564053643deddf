#include "cli/report/source_files.h"

#include "platform/base/array.h"
#include "platform/base/text.h"
#include "platform/os/file.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
	MAX_SOURCE_BYTES = 16 << 20
};

struct source_file {
	char *path;
	size_t root, place; /* the place is in that root's jar, if it is one */
};

/* Takes the path, which may be NULL for want of memory. */
static bool add_file(struct source_files *sources, char *path, size_t place)
{
	if (!path || !array_reserve(sources->files, sources->capacity, sources->count + 1)) {
		free(path);
		return false;
	}
	sources->files[sources->count++] =
		(struct source_file){ path, sources->root_count - 1, place };
	return true;
}

static bool add_from_jar(const char *name, size_t length, size_t place, void *sources)
{
	return add_file(sources, strndup(name, length), place);
}

/* It follows no link to a folder, and passes over those that it cannot read. */
/* NOLINTNEXTLINE(misc-no-recursion): PATH_MAX bounds the depth. */
static bool add_folder(struct source_files *sources, const char *folder)
{
	DIR *entries = opendir(folder);
	bool is_whole = true;

	for (struct dirent *entry; is_whole && entries && (entry = readdir(entries));) {
		struct stat status;
		char *path;

		if (entry->d_name[0] == '.')
			continue;
		is_whole = asprintf(&path, "%s/%s", folder, entry->d_name) >= 0;
		if (is_whole && lstat(path, &status) == 0 && S_ISDIR(status.st_mode))
			is_whole = add_folder(sources, path);
		else if (is_whole && stat(path, &status) == 0 && S_ISREG(status.st_mode))
			is_whole = add_file(sources, strdup(path), 0);
		else if (!is_whole)
			break;
		free(path);
	}
	if (entries)
		closedir(entries);
	return is_whole;
}

static int by_last_name(const void *left, const void *right)
{
	const struct source_file *a = left, *b = right;

	return strcmp(basename(a->path), basename(b->path))
		       ?: (a->root > b->root) - (a->root < b->root) ?: strcmp(a->path, b->path);
}

int source_files_add(struct source_files *sources, const char *path, struct error *error)
{
	if (sources->root_count == SOURCE_MAX_ROOTS)
		return error_set(error, E2BIG, "more of --source than the limit of %d",
				 SOURCE_MAX_ROOTS);

	struct zip *jar = &sources->jars[sources->root_count++];
	DIR *folder = opendir(path);
	int err = 0;

	if (!folder)
		err = errno == ENOTDIR ? zip_open(jar, path, add_from_jar, sources, error)
				       : error_from_errno(error, "cannot read %s", path);
	else
		closedir(folder);
	if (folder && !add_folder(sources, path))
		err = error_set(error, ENOMEM, "out of memory");
	if (sources->count)
		qsort(sources->files, sources->count, sizeof(*sources->files), by_last_name);
	return err;
}

static char *read_text(const struct source_files *sources, const struct source_file *file)
{
	struct error unused;
	char *bytes, *text;
	size_t size;

	if (sources->jars[file->root].bytes)
		return zip_read(&sources->jars[file->root], file->place, MAX_SOURCE_BYTES);
	if (file_read(file->path, MAX_SOURCE_BYTES, &bytes, &size, &unused))
		return NULL;
	text = strndup(size ? bytes : "", size);
	free(bytes);
	return text;
}

/* How many whole names the two paths share at their ends. */
static size_t shared_names(const char *one, const char *other)
{
	size_t a = strlen(one), b = strlen(other), count = 0;

	for (; a && b && one[a - 1] == other[b - 1]; a--, b--)
		count += one[a - 1] == '/';
	return count + ((!a || one[a - 1] == '/') && (!b || other[b - 1] == '/') && one[a] != '/');
}

/* A class file names its source without any folder. */
static bool is_of_jvm(const char *file)
{
	static const char *const endings[] = { ".java", ".kt", ".scala", ".groovy" };

	for (size_t i = 0; i < ARRAY_COUNT(endings); i++)
		if (text_has_ending(file, endings[i]))
			return !strchr(file, '/');
	return false;
}

/* Of com.acme in com.acme.Shop.serve. */
static size_t package_length(const char *function)
{
	const char *method = strrchr(function, '.');
	const char *class = method ? memrchr(function, '.', (size_t)(method - function)) : NULL;

	return class ? (size_t)(class - function) : 0;
}

/* Scala may split a package's name over several lines, so the first only begins it. */
static bool declares_package(const char *text, const char *package, size_t length, bool may_go_on)
{
	static const char word[] = "package ";

	for (const char *line = text; line; line = strchr(line, '\n')) {
		line += strspn(line, " \t\r\n" TEXT_BYTE_ORDER_MARK);
		if (strncmp(line, word, strlen(word)) != 0)
			continue;
		line += strlen(word) + strspn(line + strlen(word), " \t");

		size_t size = strcspn(line, "; \t\r\n{");

		return size <= length && strncmp(line, package, size) == 0 &&
		       (size == length || (may_go_on && package[size] == '.'));
	}
	return !length;
}

static size_t first_named(const struct source_files *sources, const char *name)
{
	size_t first = 0, end = sources->count;

	while (first < end) {
		size_t middle = first + (end - first) / 2;

		if (strcmp(basename(sources->files[middle].path), name) < 0)
			first = middle + 1;
		else
			end = middle;
	}
	return first;
}

/* Among equals, the earlier --source wins. Copies of one text are no rivals. */
char *source_files_read(const struct source_files *sources, const char *function, const char *file)
{
	const char *name = basename(file);
	size_t best_fit = 0, best_root = 0;
	bool is_tied = false;
	char *best = NULL;

	for (size_t i = first_named(sources, name);
	     i < sources->count && strcmp(basename(sources->files[i].path), name) == 0; i++) {
		const struct source_file *each = &sources->files[i];
		size_t fit = shared_names(each->path, file);
		char *text = fit > best_fit || (fit == best_fit && each->root == best_root)
				     ? read_text(sources, each)
				     : NULL;

		if (text && is_of_jvm(file) &&
		    !declares_package(text, function, package_length(function),
				      text_has_ending(file, ".scala"))) {
			free(text);
		} else if (text && best && fit == best_fit) {
			is_tied |= strcmp(text, best) != 0;
			free(text);
		} else if (text) {
			free(best);
			best = text;
			best_fit = fit;
			best_root = each->root;
			is_tied = false;
		}
	}
	if (is_tied)
		free(best);
	return is_tied ? NULL : best;
}

void source_files_clear(struct source_files *sources)
{
	for (size_t i = 0; i < sources->count; i++)
		free(sources->files[i].path);
	for (size_t i = 0; i < sources->root_count; i++)
		zip_close(&sources->jars[i]);
	free(sources->files);
	*sources = (struct source_files){ 0 };
}
