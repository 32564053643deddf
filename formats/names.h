/* names.h - takes out of a frame's name what differs from one run to the next. Context: any. */
#pragma once

/* Shortens the name in place: Foo$$Lambda$12/0x00007f.run becomes Foo$$Lambda.run. */
void names_make_stable(char *name);
