/* pool_users.h - finds who had the connections of a JDBC pool while others waited for one.
 *
 * A pool names no owner. But it hands out wrappers of its own package, so a thread that is inside
 * one of those has a connection. Context: thread. */
#pragma once

#include "pprof/model.h"

/* Starts zeroed. */
struct pool_users {
	struct intern pools; /* a package, and the process */
	struct intern classes;
	struct pool_role {
		uint32_t waits_for, uses; /* pools */
		uint32_t awaited;	  /* in `classes` */
	} * roles;			  /* by sample; NULL if nobody waited */
	struct pool_use {
		uint32_t pool, sample;
		int64_t time_ms;
	} * uses;
	size_t use_count, use_capacity;
	int64_t reach_ms; /* how far apart the samples of one moment may be */
	size_t turn;
};

/* False when out of memory. The rest then need the profile no more. */
bool pool_users_find(struct pool_users *users, const struct profile *profile);

/* The class of the pool that the sample waits for, or NULL. */
const char *pool_users_awaited(const struct pool_users *users, uint32_t sample);

static inline bool pool_users_is_one(const struct pool_users *users, uint32_t sample)
{
	return users->roles && users->roles[sample].uses;
}

/* One of the samples that had a connection at that time, each in its turn. Zero unless the sample
 * waits for a pool that had any. */
uint32_t pool_users_pick(struct pool_users *users, uint32_t sample, int64_t time_ms);

void pool_users_clear(struct pool_users *users);
