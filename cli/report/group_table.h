/* group_table.h - prints groups, each with the function that sets it apart. Context: thread. */
#pragma once

#include "cli/report/columns.h"
#include "cli/report/groups.h"

/* As a table, or as further members of a JSON object. Call it once. False when out of memory. */
bool group_table_print(struct groups *groups, const struct columns *columns);
