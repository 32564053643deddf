/* rcu.h - lets the consumer change tables under handlers that never wait.
 *
 * liburcu's stock flavours use TLS that can allocate in a handler. In this flavour a reader is
 * whoever holds a ring claim, and a grace period waits for the claims. There is one writer. */
#pragma once

#include <urcu/call-rcu.h>
#include <urcu/flavor.h>

extern const struct rcu_flavor_struct rcu_claims_flavor;

/* Context: the consumer. Calls `release(object)` once no walk can still see the object and every
 * record that names it has been read. The object must already be out of its table. */
void rcu_retire(void *object, void (*release)(void *));

/* Context: the consumer. If anything is retired: waits out a grace period, calls `drain`, and
 * releases. */
void rcu_reclaim(void (*drain)(void *context), void *context);
