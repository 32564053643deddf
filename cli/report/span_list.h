/* span_list.h - `sigwalk spans`: the slowest spans, each with the account of its time. */
#pragma once

#include "cli/report/arguments.h"

#include <stdio.h>

int span_list_print(struct report_arguments *arguments, FILE *out, struct error *error);
