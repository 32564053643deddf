/* package.h - split units that are packed into one .dwp file, as by dwp or rustc.
 *
 * Before version 0.191 libdw reads only .dwo files. So where it finds none it is given the package,
 * with each section narrowed to that unit's part. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

/* Finds the unit that has a skeleton's functions: in its .dwo file, or else in the package. */
bool package_find_split_unit(const char *package, Dwarf_Die *skeleton, Dwarf_Die *split);

/* For each file that libdw is about to read, once its sections have been expanded. */
void package_narrow(Elf *elf);
