/* unused.c - lets the plug-in's libraries load on musl. These serve only parts of them that it does
 * not use: Kerberos, OpenSSL's asynchronous jobs, printing big numbers and TLS in the server. */
#include "platform/os/release/stand_in.h"

#define ANSWERS(name, result)                                                                      \
	STAND_IN(int, name, (void))                                                                \
	{                                                                                          \
		return result;                                                                     \
	}

/* NOLINTBEGIN(readability-identifier-naming,bugprone-reserved-identifier,cert-dcl*) */
ANSWERS(getcontext, -1)
ANSWERS(makecontext, -1)
ANSWERS(setcontext, -1)
ANSWERS(__res_ninit, -1)
ANSWERS(__res_nsearch, -1)
ANSWERS(__res_nclose, -1)
ANSWERS(ns_initparse, -1)
ANSWERS(ns_parserr, -1)
ANSWERS(ns_name_uncompress, -1)
ANSWERS(_obstack_newchunk, -1)
ANSWERS(obstack_vprintf, -1)
ANSWERS(__register_atfork, 0)
/* NOLINTEND(readability-identifier-naming,bugprone-reserved-identifier,cert-dcl*) */
