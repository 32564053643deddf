/* ownership.h - settles, as a recording runs, which process writes its outputs.
 *
 * Under `sigwalk record`, `out` is the command's to write. The continuous outputs are those of the
 * tree's owner, which is the first process while that lasts. A process keeps its own sinks dormant
 * until there is nobody to send to, and they then begin at the first row that it could not deliver.
 * The consumer does this work between its rounds, so a descendant needs no other thread. */
#pragma once

#include "agent/sinks/sink.h"

/* Context: any thread of ours. Sets up the subscription of a recording that has its sinks. If that
 * then starts, its end calls recording_release, and counts `busy` down. */
void ownership_prepare(struct recording *recording);

/* Whether the sink is to start with the recording. */
bool ownership_starts_with(const struct recording *recording, const struct sink *sink);
