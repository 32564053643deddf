#include "control/lineage.h"

#include "control/channel.h"

#include <stdio.h>
#include <unistd.h>

int lineage_begin(struct options *options, struct error *error)
{
	char name[CHANNEL_SECRET_SIZE], secret[CHANNEL_SECRET_SIZE], text[sizeof(options->tree)];

	snprintf(text, sizeof(text), "%d", getpid());

	int err = options_set(options, "first-pid", text, error);

	/* With no secret, each process has outputs of its own. */
	if (err || !options_are_continuous(options) || channel_secret(name, error) ||
	    channel_secret(secret, error))
		return err;
	snprintf(text, sizeof(text), "sigwalk/tree/%s:%s", name, secret);
	return options_set(options, "tree", text, error);
}
