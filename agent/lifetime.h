/* lifetime.h - ties sigwalk to its host's start, forks and exit. Context: thread. */
#pragma once

#include "options/options.h"

/* Opens the control channel. Later calls do nothing. */
void lifetime_stand_by(void);

/* Stands by and, unless the finished options say `idle`, starts a session. */
int lifetime_start(const struct options *options, struct error *error);

/* The same from text: `text` over `base`, either of which may be NULL. */
int lifetime_start_text(const char *base, const char *text, struct error *error);

/* Whether the children of a fork get sigwalk too. Off until called. */
void lifetime_follow_forks(bool follow);
