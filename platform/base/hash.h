/* hash.h - fast, non-cryptographic hashes. Context: any. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Folds a word into a running hash. Every input bit reaches every output bit. */
static inline uint64_t hash_word(uint64_t hash, uint64_t word)
{
	__uint128_t product = (__uint128_t)(hash ^ word ^ UINT64_C(0x2545f4914f6cdd1d)) *
			      UINT64_C(0x9e3779b97f4a7c15);

	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
	const unsigned char *at = bytes;
	uint64_t word;

	hash = hash_word(hash, size);
	for (; size >= sizeof(word); at += sizeof(word), size -= sizeof(word)) {
		memcpy(&word, at, sizeof(word));
		hash = hash_word(hash, word);
	}
	for (word = 0; size > 0; size--)
		word = word << 8 | *at++;
	return hash_word(hash, word);
}
