/* view.c - `sigwalk view`: serves the page for any part of some profiles, as it is asked for. */
#include "cli/cli.h"
#include "cli/http.h"
#include "cli/progress.h"
#include "cli/report/compare.h"
#include "cli/report/excerpts.h"
#include "cli/report/overview.h"
#include "control/admission.h"
#include "control/options/options.h"
#include "formats/page/html.h"
#include "platform/base/array.h"
#include "platform/os/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <unistd.h>

#define LISTING_LASTS_NS SECOND

enum {
	/* With more files, the first page has the overview alone, and the samples follow. Any
	 * parameter asks for those, and `all` for nothing else. */
	MOST_FILES_AT_FIRST = 128,
	/* With more, a page has no times, and its memory grows only with the stacks. */
	MOST_FILES_WITH_TIMES = 500,
};

struct view {
	struct report_arguments arguments;
	struct source_files sources;
	struct options options;
	struct http_server server;
	pthread_mutex_t lock; /* for the rest; one page at a time bounds the memory too */
	struct listing listing;
	uint64_t listed_ns;
	struct overview overview;
};

static bool has_prefix(const char *name, const char *prefix)
{
	return strncmp(name, prefix, strlen(prefix)) == 0;
}

static bool is_of_side(const char *name)
{
	return has_prefix(name, "old-") || has_prefix(name, "new-");
}

/* A client may choose samples, and nothing else. */
static bool is_choice(const char *name)
{
	static const char *const names[] = { "event",  "type",	"from",	       "to",
					     "last",   "label", "thread",      "focus",
					     "ignore", "span",	"slower-than", "normalize" };

	for (size_t i = 0; i < ARRAY_COUNT(names); i++)
		if (strcmp(name, names[i]) == 0)
			return true;
	return is_of_side(name);
}

/* EVENT_COUNT if the files do not tell. */
static enum event event_of(const struct view *view, const struct http_request *request)
{
	const char *name = http_parameter(request, "event");
	unsigned events = listing_events(&view->listing);

	if (name)
		return event_named(name);
	return events ? report_inputs_main_event(events, http_parameter(request, "type"))
		      : EVENT_COUNT;
}

static bool has_client_left(const void *request)
{
	return http_has_client_left(request);
}

static int read_query(struct view *view, const struct http_request *request, struct job *job)
{
	struct report_arguments *arguments = &job->arguments;
	bool compares = false;
	int err = 0;

	for (size_t i = 0; i < request->count; i++)
		compares |= is_of_side(request->parameters[i].name);
	report_arguments_begin(compares ? REPORT_DIFF : REPORT_CONVERT, arguments);
	/* The job has the listing already, and a path only for its title. */
	arguments->paths = view->arguments.paths;
	arguments->path_count = 1;
	arguments->choice.output = "view.html";
	arguments->choice.adds_lines = view->arguments.choice.adds_lines;
	arguments->choice.event = event_of(view, request);
	arguments->choice.has_event = arguments->choice.event < EVENT_COUNT;
	arguments->choice.is_cancelled = has_client_left;
	arguments->choice.observer = (void *)request;
	for (size_t i = 0; i < request->count && !err; i++) {
		const struct http_parameter *each = &request->parameters[i];

		if (strcmp(each->name, "all") == 0)
			continue;
		err = is_choice(each->name) ? report_arguments_set(arguments, each->name,
								   each->value, &job->error)
					    : error_set(&job->error, EINVAL,
							"unknown parameter '%.100s'", each->name);
	}
	err = err ?: report_arguments_finish(arguments, &job->error);
	arguments->choice.most_files_with_times = MOST_FILES_WITH_TIMES;
	job->given_listing = &view->listing;
	return err;
}

static int write_profile(const struct view *view, struct job *job, struct output_style *style,
			 struct writer *out)
{
	struct writer excerpts = { 0 };
	int err = job_load(job, DIFF_OLD) ?: job_apply_filters(job, true) ?: job_check_matched(job);

	if (err)
		return err;
	if (view->sources.root_count &&
	    excerpts_write(&view->sources, job->profiles, 1, &excerpts) > 0)
		style->excerpts = writer_string(&excerpts);
	err = html_write(job->profiles[0], style, out);
	style->excerpts = NULL;
	writer_close(&excerpts);
	return err ? profile_explain(err, &job->error) : 0;
}

static int write_page(const struct view *view, const struct http_request *request, struct job *job,
		      struct writer *out)
{
	const struct input_choice *choice = &job->arguments.choice;
	struct output_style style = { .title = view->arguments.paths[0],
				      .server = SERVER_VIEW,
				      .live_events = listing_events(&view->listing) };
	struct diff diff;
	int err;

	if (job->arguments.command == REPORT_DIFF) {
		err = compare_sides(job, &diff);
		if (!err && html_write_diff(&diff, &style, out))
			err = profile_explain(-ENOMEM, &job->error);
		return err;
	}
	if (request->count || view->listing.count <= MOST_FILES_AT_FIRST)
		return write_profile(view, job, &style, out);
	style.server = SERVER_VIEW_AT_FIRST;
	job->profiles[0] = profile_new_for_event(choice->has_event ? choice->event : EVENT_CPU, 0);
	err = job->profiles[0] ? html_write(job->profiles[0], &style, out) : -ENOMEM;
	return err ? profile_explain(err, &job->error) : 0;
}

static void answer_with_page(struct view *view, const struct http_request *request,
			     struct http_reply *reply)
{
	struct job job = { 0 };
	int err = read_query(view, request, &job);

	if (err)
		http_reply_error(reply, HTTP_BAD_REQUEST, job.error.text);
	else if ((err = write_page(view, request, &job, &reply->body)))
		http_reply_error(reply,
				 err == -ENOENT	  ? HTTP_NOT_FOUND
				 : err == -EINVAL ? HTTP_BAD_REQUEST
						  : HTTP_SERVER_ERROR,
				 job.error.text);
	job_clear(&job);
}

static void answer(const struct http_request *request, struct http_reply *reply, void *context)
{
	struct view *view = context;
	struct error error;

	if (strcmp(request->path, "/") != 0) {
		http_reply_error(reply, HTTP_NOT_FOUND, "no such page");
		return;
	}
	pthread_mutex_lock(&view->lock);
	reply->status = HTTP_OK;
	reply->type = output_content_type(OUTPUT_HTML);
	/* While a folder is away, as in a deploy, what is known of it stays. */
	if (clock_ns(CLOCK_MONOTONIC) - view->listed_ns > LISTING_LASTS_NS) {
		listing_renew(&view->listing, view->arguments.paths, view->arguments.path_count,
			      &error);
		view->listed_ns = clock_ns(CLOCK_MONOTONIC);
	}
	if (!http_parameter(request, "overview"))
		answer_with_page(view, request, reply);
	else if (overview_write(&view->overview, &view->listing, event_of(view, request),
				&reply->body))
		reply->type = "application/json";
	else
		reply->body.err = -ENOMEM;
	if (reply->body.err)
		http_reply_error(reply, HTTP_SERVER_ERROR, "out of memory");
	progress_end();
	pthread_mutex_unlock(&view->lock);
}

/* Without a display, xdg-open would start a browser in the terminal. */
static void open_browser(char *address)
{
	char *chosen = getenv("BROWSER");
	char *argv[] = { chosen && *chosen ? chosen : "xdg-open", address, NULL };
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t none;
	pid_t child;

	if (argv[0] != chosen && !getenv("DISPLAY") && !getenv("WAYLAND_DISPLAY"))
		return;
	signal(SIGCHLD, SIG_IGN);
	sigemptyset(&none);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	sigaddset(&none, SIGCHLD);
	posix_spawnattr_setsigdefault(&attributes, &none);
	/* In a group of its own, so that Ctrl-C here does not close the browser. */
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
						      POSIX_SPAWN_SETPGROUP);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);

	int err = posix_spawnp(&child, argv[0], &actions, &attributes, argv, environ);

	if (err)
		cli_say("cannot run %s: %s; open the address yourself", argv[0], strerror(err));
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
}

/* Each page reads its files anew, which a pipe does not allow. */
static int check_files(const struct listing *listing, struct error *error)
{
	for (size_t i = 0; i < listing->count; i++) {
		const struct listed_file *file = &listing->files[i];

		if (file->is_in_directory)
			continue;
		if (strcmp(file->path, "-") != 0 && access(file->path, R_OK) != 0)
			return error_from_errno(error, "cannot read %s", file->path);
		if (!file->is_regular)
			return error_set(error, EINVAL,
					 "view needs files or folders, and %s is neither",
					 file->path);
	}
	return 0;
}

static int start(struct view *view, struct error *error)
{
	const struct report_arguments *arguments = &view->arguments;
	struct http_server *server = &view->server;
	int err = 0;

	options_init(&view->options);
	if (arguments->hosts)
		err = options_set(&view->options, "hosts", arguments->hosts, error);
	for (size_t i = 0; i < arguments->source_count && !err; i++)
		err = source_files_add(&view->sources, arguments->sources[i], error);
	err = err
		      ?: secret_read(&server->token, arguments->token_file ?: "",
				     ADMISSION_TOKEN_VARIABLE, error);
	err = err
		      ?: listing_add(&view->listing, arguments->paths, arguments->path_count, NULL,
				     error);
	progress_end();
	view->listed_ns = clock_ns(CLOCK_MONOTONIC);
	server->answer = answer;
	server->context = view;
	server->hosts = view->options.hosts;
	server->port = arguments->port;
	return err ?: check_files(&view->listing, error) ?: http_start(server, error);
}

int command_view(char **argv)
{
	/* Its threads outlast this function. */
	static struct view view = { .lock = PTHREAD_MUTEX_INITIALIZER };
	struct signalfd_siginfo info;
	struct error error;
	char address[64];

	report_arguments_read(REPORT_VIEW, argv, &view.arguments);
	if (cli_status(start(&view, &error), &error))
		return EXIT_FAILURE;

	int interrupts = cli_take_interrupts();

	snprintf(address, sizeof(address), "http://127.0.0.1:%u/", view.server.port);
	puts(address);
	fflush(stdout);
	cli_say("serving until Ctrl-C");
	if (view.arguments.opens)
		open_browser(address);
	while (read(interrupts, &info, sizeof(info)) < 0 && errno == EINTR)
		continue;
	return EXIT_SUCCESS;
}
