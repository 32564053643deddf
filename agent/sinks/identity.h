/* identity.h - says whose profiles these are. Context: thread. */
#pragma once

#include "control/options/options.h"
#include "pprof/profile.h"

/* Fills in `service`, if it was not given, with a name that is the same in every run. */
void identity_default_service(struct options *options);

/* Whether nobody has named the service. */
bool identity_is_default(const struct options *options);

/* Adds the service, process, host and labels as comments. */
void identity_describe(struct profile *profile, const struct options *options);
