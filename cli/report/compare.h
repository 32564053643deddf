/* compare.h - loads, filters and scales the two sides of a diff. Context: thread. */
#pragma once

#include "cli/report/job.h"

/* The profiles stay the job's. */
int compare_sides(struct job *job, struct diff *diff);
