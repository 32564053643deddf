/* otel_settings.h - what the standard OTEL_* variables ask of an exporter. Context: thread. */
#pragma once

#include "agent/net/post.h"
#include "control/options/options.h"
#include "platform/base/writer.h"

/* A zeroed one is empty. */
struct otel_settings {
	struct post_target target; /* its texts are kept below */
	bool gzip;
	struct writer resource; /* an encoded Resource */
	struct writer url, headers, ca_certificates, certificate, key;
};

/* The host's own SDK shares these variables, so a value that makes no sense is logged and left
 * out. Returns 0 or -ENOMEM. */
int otel_settings_read(struct otel_settings *settings, const struct options *options);
void otel_settings_clear(struct otel_settings *settings);
