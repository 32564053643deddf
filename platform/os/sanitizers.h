/* sanitizers.h - keeps a sanitizer in the host from judging our code, of which it sees only the
 * calls. */
#pragma once

#include <stdbool.h>

/* Context: not a bare thread. Calls between these two are not checked. They nest. */
void sanitizers_enter(void);
void sanitizers_leave(void);

/* Whether `sigaction` may be a sanitizer's, which would hold a tick back until its next check. One
 * that is linked statically shows only by that function being the program's own. */
bool sanitizers_may_wrap_handlers(void);

/* gcc exports nothing of a sanitizer that it links statically, so the calls above miss its leak
 * checker. That would report what libcurl held at a fork. */

/* Context: our own table. Looks for the checker among the program's symbols. */
void sanitizers_find_hidden(void);
/* Context: a libc thread of ours. Nothing that it allocates from now on counts as a leak. */
void sanitizers_exempt_thread(void);
