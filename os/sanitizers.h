/* sanitizers.h - keeps a sanitizer in the host from judging our code, of which it sees only the
 * calls. */
#pragma once

/* Context: the constructor. */
void sanitizers_prepare(void);

/* Context: thread. Calls between these two are not checked. They nest. */
void sanitizers_enter(void);
void sanitizers_leave(void);
