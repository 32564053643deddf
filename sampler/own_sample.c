#include "sampler/own_sample.h"

#include "sampler/record.h"
#include "sampler/slots.h"

#include <sys/syscall.h>
#include <unistd.h>

uint8_t own_sample_labels(uint64_t words[OWN_SAMPLE_LABEL_WORDS], const char *signature,
			  const struct labels *labels)
{
	size_t length = signature ? strnlen(signature, OWN_SAMPLE_MAX_SIGNATURE) : 0;
	size_t start = signature ? length + 2 : 0;
	size_t count = trace_words_for(start + (labels ? labels->size : 0));

	memset(words, 0, count * sizeof(*words));
	if (signature)
		memcpy((char *)words + 1, signature, length);
	if (labels)
		memcpy((char *)words + start, labels->text, labels->size);
	return (uint8_t)count;
}

/* As in a handler, nothing may cut in and leave by longjmp with a ring claimed. */
bool own_sample_record(struct sample_header header, const char *signature,
		       const struct frame *frame)
{
	const uint64_t all_but_faults = ~(uint64_t)(1 << (SIGSEGV - 1) | 1 << (SIGBUS - 1) |
						    1 << (SIGSYS - 1) | 1 << (SIGTRAP - 1));
	uint64_t words[OWN_SAMPLE_LABEL_WORDS];
	struct record record;
	sigset_t blocked;

	syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all_but_faults, &blocked, sizeof(all_but_faults));

	struct slots_current current = slots_current(&blocked);

	header.label_words = own_sample_labels(words, signature, current.labels);

	bool has_room = record_begin(&record, &header, words);

	if (has_room) {
		record_add_own_spans(&record, current.with_spans);
		walk_from(frame, &blocked, sampler_shared.depth, &record.trace);
		record_commit(&record);
	}
	syscall(SYS_rt_sigprocmask, SIG_SETMASK, &blocked, NULL, sizeof(all_but_faults));
	return has_room;
}
