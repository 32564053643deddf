/* calls.h - what a host thread can ask of the engine. It only waits for the answer. */
#pragma once

#include "control/options/options.h"

/* `options` are finished. `may_hold_loader` is true unless the caller is known not to be in a
 * library's constructor. If an output is stuck it goes on in the background, and this succeeds. */
int calls_start(const struct options *options, bool may_hold_loader, struct error *error);
/* The same, with no wait for the loader: a JVM has no child that could find it half changed. */
int calls_start_in_new_jvm(const struct options *options, struct error *error);

/* The same from text, which may be NULL. */
int calls_start_text(const char *text, bool may_hold_loader, struct error *error);

/* Finished options from `text` over `base`, either of which may be NULL. */
int calls_read_options(struct options *options, const char *base, const char *text,
		       struct error *error);

/* For a way in that cannot do what options_need_jar is about. */
int calls_refuse_marks(const struct options *options, struct error *error);

struct engine;

/* Any job that may write files. It gets a copy of `input`. */
int calls_run(int (*job)(struct engine *, void *, struct error *), const void *input, size_t size,
	      struct error *error);

int calls_stop(struct error *error);
int calls_save(const char *pattern, struct error *error);

/* If `err` is set, logs why and gives that line a moment to get out. Returns `err`. */
int calls_report(int err, const struct error *error);
/* The same for what stops the program. */
int calls_report_fatal(int err, const struct error *error);
