/* output.h - writes a profile in the format that a file name asks for. Context: thread. */
#pragma once

#include "platform/base/writer.h"
#include "pprof/bundle.h"

enum output_format {
#define FORMAT(id, ...) OUTPUT_##id,
#include "formats/formats.def"
};

enum {
	OUTPUT_MAX_ENDINGS = 2 /* of one format */
};

/* For help and messages. */
#define OUTPUT_ENDINGS ".jfr, .pb.gz, .pprof, .folded or .html"

struct output_style {
	bool threads;	   /* folded and HTML stacks start with [thread name] */
	const char *title; /* for a page whose profile does not say what it is of; may be NULL */
	/* The rest is for a page. */
	enum {
		SERVER_NONE,
		SERVER_LIVE,	      /* `listen` */
		SERVER_VIEW,	      /* `sigwalk view` */
		SERVER_VIEW_AT_FIRST, /* the same, and the page is to ask for its samples */
	} server;
	unsigned live_events; /* the EVENT_BITs that the server has samples of */
	const char *excerpts; /* of source text, as JSON; may be NULL */
};

/* By the ending, in any letter case. The error lists the endings that there are. */
int output_format_of(const char *path, enum output_format *format, struct error *error);

const char *output_content_type(enum output_format format);

int output_write(const struct profile *profile, enum output_format format,
		 const struct output_style *style, struct writer *out, struct error *error);

/* The file appears whole or not at all. */
int output_save(const struct profile *profile, const char *path, const struct output_style *style,
		struct error *error);
/* The same, whatever the ending. */
int output_save_as(const struct profile *profile, const char *path, enum output_format format,
		   const struct output_style *style, struct error *error);

/* Whether one file of that name takes all of these EVENT_BITs, as only JFR can. */
bool output_holds_together(const char *path, unsigned events);
int output_save_together(const struct bundle *bundle, const char *path, struct error *error);
/* One page, which opens with the event `first` if the bundle has it. */
int output_save_page(const struct bundle *bundle, enum event first, const char *path,
		     const struct output_style *style, struct error *error);
