#include "formats/jfr/pause_events.h"

#include "formats/jfr/schema.h"

/* As an int. */
#define NO_COUNT UINT64_C(0x80000000)

static void put_text(struct writer *record, const struct pauses *pauses, uint32_t text)
{
	jfr_put_string(record, text ? pauses_text(pauses, text) : "unknown");
}

static void put_safepoint(const struct pauses *pauses, const struct pause *pause, uint64_t start,
			  uint64_t id, struct writer *record, struct writer *out)
{
	uint64_t reaching = (uint64_t)pause->reaching_ns, duration = (uint64_t)pause->duration_ns;

	jfr_put_numbers(record, TYPE_SAFEPOINT_BEGIN, start, reaching, 0, id, NO_COUNT, NO_COUNT);
	jfr_put_record(record, out);
	jfr_put_numbers(record, TYPE_SAFEPOINT_SYNC, start, reaching, 0, id);
	jfr_put_record(record, out);
	jfr_put_numbers(record, TYPE_VM_OPERATION, start + reaching, duration - reaching, 0);
	put_text(record, pauses, pause->operation);
	jfr_put_numbers(record, true, true, 0, id);
	jfr_put_record(record, out);
	jfr_put_numbers(record, TYPE_SAFEPOINT_END, start + duration, 0, 0, id);
	jfr_put_record(record, out);
}

static void put_collection(const struct pauses *pauses, const struct pause *pause, uint64_t start,
			   uint64_t id, struct writer *record, struct writer *out)
{
	uint64_t duration = (uint64_t)pause->duration_ns;

	jfr_put_numbers(record, TYPE_COLLECTION, start, duration, 0, id);
	put_text(record, pauses, pause->operation);
	put_text(record, pauses, pause->cause);
	jfr_put_numbers(record, duration, duration / (uint64_t)pause->count);
	jfr_put_record(record, out);
	jfr_put_numbers(record, TYPE_GC_PAUSE, start, duration, 0, id);
	put_text(record, pauses, pause->operation);
	jfr_put_record(record, out);
	for (uint64_t is_after = 0; pause->heap_before && is_after <= 1; is_after++) {
		jfr_put_numbers(record, TYPE_HEAP_SUMMARY, start + is_after * duration, id,
				is_after, 0, 0, JFR_NOT_AVAILABLE, 0, JFR_NOT_AVAILABLE,
				is_after ? pause->heap_after : pause->heap_before);
		jfr_put_record(record, out);
	}
}

void jfr_put_pauses(const struct pauses *pauses, int64_t start_ns, struct writer *out)
{
	struct writer record = { 0 };
	uint64_t safepoints = 0, collections = 0;

	pauses_for_each(pause, pauses) {
		uint64_t start = (uint64_t)pause->start_ns - (uint64_t)start_ns;

		if (pause->kind != PAUSE_THROTTLING)
			put_safepoint(pauses, pause, start, ++safepoints, &record, out);
		if (pause->kind == PAUSE_COLLECTION)
			put_collection(pauses, pause, start, collections++, &record, out);
	}
	writer_close(&record);
}
