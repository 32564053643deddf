/* sections.h - expands compressed debug sections before libdw reads them.
 *
 * That is most of what a short `record` costs where the C library has debug symbols. libdw would
 * expand them all, with zlib, and before version 0.189 knows no zstd. */
#pragma once

/* What is expanded stays until each hold has been released. */
void sections_hold(void);
void sections_release(void);
