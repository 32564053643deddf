/* tree.h - the owner's end of a process tree: it takes in the rows of the other processes, so that
 * one set of outputs serves them all. Whoever holds the address is the owner. Context: the
 * consumer.
 */
#pragma once

#include "consumer/consumer.h"

struct tree;

/* `secret` lasts. NULL if another process holds the address, or on any other failure. */
struct tree *tree_open(const char *address, const char *secret, struct consumer *consumer);

/* Reads what has come, and never waits. Returns how long it may rest. */
uint64_t tree_receive(struct tree *tree);

/* Cuts the senders off, reads all that they have sent, and frees. They then choose a new owner. */
void tree_close(struct tree *tree);
