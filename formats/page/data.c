#include "formats/page/data.h"

#include "formats/account.h"
#include "platform/base/array.h"
#include "platform/base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

/* The page gets only the frames and texts that its tree uses, numbered as they first come. */
struct numbering {
	uint32_t *numbers; /* by id; 0 until it is first used */
	uint32_t *ids;	   /* by number */
	uint32_t count;
};

struct encoder {
	const struct page_content *content;
	struct writer *out;
	uint32_t *places, *nodes; /* in preorder: each node's place, and each place's node */
	uint32_t *order;	  /* of the entries */
	uint32_t *weights;	  /* by entry - 1: its values, in `distinct_weights` */
	struct intern distinct_weights;
	struct numbering frames, texts;
};

static uint32_t *new_ids(size_t highest)
{
	return calloc(highest + 1, sizeof(uint32_t));
}

static void number(struct numbering *numbering, uint32_t id)
{
	if (id && !numbering->numbers[id])
		numbering->ids[numbering->numbers[id] = ++numbering->count] = id;
}

static const struct report_frame *frame_at(const struct encoder *encoder, uint32_t id)
{
	return intern_key(&encoder->content->tree.frames.table, id);
}

static void order_tree(struct encoder *encoder)
{
	const struct page_tree *tree = &encoder->content->tree;
	/* First each subtree's size, and then where its next child goes. */
	uint32_t *next = encoder->nodes;

	for (uint32_t id = tree->nodes.count; id; id--)
		next[page_tree_node(tree, id)->parent] += ++next[id];
	next[0] = 1;
	for (uint32_t id = 1; id <= tree->nodes.count; id++) {
		uint32_t parent = page_tree_node(tree, id)->parent;

		encoder->places[id] = next[parent];
		next[parent] += next[id];
		next[id] = encoder->places[id] + 1;
	}
	for (uint32_t id = 0; id <= tree->nodes.count; id++)
		encoder->nodes[encoder->places[id]] = id;
	for (uint32_t place = 1; place <= tree->nodes.count; place++)
		number(&encoder->frames, page_tree_node(tree, encoder->nodes[place])->frame);
	for (uint32_t frame = 1; frame <= encoder->frames.count; frame++) {
		number(&encoder->texts, frame_at(encoder, encoder->frames.ids[frame])->name);
		number(&encoder->texts, frame_at(encoder, encoder->frames.ids[frame])->file);
	}
}

static int compare(int64_t a, int64_t b)
{
	return (a > b) - (a < b);
}

static int by_source_and_time(const void *left, const void *right, void *context)
{
	const struct encoder *encoder = context;
	const struct page_entry *a = page_content_entry(encoder->content, *(const uint32_t *)left);
	const struct page_entry *b = page_content_entry(encoder->content, *(const uint32_t *)right);

	if (a->source != b->source || a->time_ms != b->time_ms)
		return compare(a->source, b->source) ?: compare(a->time_ms, b->time_ms);
	return compare(encoder->places[a->node], encoder->places[b->node])
		       ?: compare(a->labels, b->labels);
}

static bool order_entries(struct encoder *encoder)
{
	const struct page_content *content = encoder->content;
	size_t width = content->sides->profiles[0]->type_count;

	for (uint32_t i = 0; i < content->entries.count; i++) {
		encoder->order[i] = i + 1;
		encoder->weights[i] =
			intern_add(&encoder->distinct_weights, &content->values[i * width],
				   width * sizeof(*content->values));
		if (!encoder->weights[i])
			return false;
	}
	qsort_r(encoder->order, content->entries.count, sizeof(*encoder->order), by_source_and_time,
		encoder);
	return true;
}

static void print_labels(const struct page_labels *labels, struct writer *out)
{
	writer_text(out, "\"labels\":[[]");
	for (uint32_t id = 1; id <= labels->labels.count; id++) {
		const char *key = intern_key(&labels->labels, id);

		writer_text(out, ",[");
		text_put_json(out, key);
		writer_byte(out, ',');
		text_put_json(out, key + strlen(key) + 1);
		writer_byte(out, ']');
	}
	writer_text(out, "],\"labelSets\":[[]");
	for (uint32_t set = 1; set <= labels->sets.count; set++) {
		const uint32_t *ids = intern_key(&labels->sets, set);

		for (size_t i = 0; i < intern_size(&labels->sets, set) / sizeof(*ids); i++)
			writer_printf(out, "%s%" PRIu32, i ? "," : ",[", ids[i]);
		writer_byte(out, ']');
	}
	writer_byte(out, ']');
}

/* The page's spans are copies of the profile's, or stand for many. NULL when out of memory. */
static struct account *make_accounts(const struct page_content *content)
{
	const struct profile *profile = content->sides->profiles[0];
	size_t count = content->spans.ids.count ? profile->spans.ids.count : 0;
	struct account *accounts = calloc((size_t)content->spans.ids.count + 1, sizeof(*accounts));
	struct tally *tallies = calloc(count + 1, sizeof(*tallies));

	if (!accounts || !tallies || (count && !account_tally(profile, NULL, tallies))) {
		free(accounts);
		accounts = NULL;
	}
	for (uint32_t number = 1; accounts && number <= count; number++) {
		const struct marked_span *span = spans_at(&profile->spans, number);

		if (span->state != SPAN_SUMMARY &&
		    spans_at(&content->spans, content->span_numbers[number])->id == span->id)
			accounts[content->span_numbers[number]] =
				account_of(&tallies[number], span);
	}
	free(tallies);
	return accounts;
}

static void print_spans(const struct page_content *content, struct writer *out)
{
	const struct spans *spans = &content->spans;
	struct account *accounts = make_accounts(content);

	out->err = accounts ? out->err : -ENOMEM;
	writer_text(out, "\"spans\":[");
	for (uint32_t number = 1; accounts && number <= spans->ids.count; number++) {
		const struct marked_span *span = spans_at(spans, number);

		writer_printf(out, "%s[\"%" PRIx64 "\",", number > 1 ? "," : "", span->id);
		text_put_json(out, spans_text(spans, span->name));
		writer_byte(out, ',');
		text_put_json(out, spans_text(spans, span->trace_id));
		writer_printf(out, ",%" PRId64 ",%" PRId64 ",%" PRIu32 ",%d",
			      span->start_ns / 1000000, span->duration_ns, span->parent,
			      span->state);
		for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
			writer_printf(out, ",%" PRId64, accounts[number].parts_ns[cause] / 1000);
		writer_byte(out, ']');
	}
	writer_byte(out, ']');
	free(accounts);
}

static void print_pauses(const struct pauses *pauses, struct writer *out)
{
	writer_text(out, "\"pauses\":[");
	pauses_for_each(pause, pauses) {
		writer_text(out, pause > pauses->all ? ",[" : "[");
		text_put_json(out, pauses_text(pauses, pause->operation));
		writer_byte(out, ',');
		text_put_json(out, pauses_text(pauses, pause->cause));
		writer_printf(out,
			      ",%" PRId64 ",%" PRId64 ",%" PRId64 ",%" PRId64 ",%" PRId64
			      ",%" PRId64 ",%" PRId64 "]",
			      pause->kind, pause->count, pause->start_ns / 1000, pause->duration_ns,
			      pause->reaching_ns, pause->heap_before, pause->heap_after);
	}
	writer_byte(out, ']');
}

static void print_names(const struct encoder *encoder)
{
	struct writer *out = encoder->out;

	writer_text(out, "{\"texts\":[\"\"");
	for (uint32_t text = 1; text <= encoder->texts.count; text++) {
		writer_byte(out, ',');
		text_put_json(
			out, frames_text(&encoder->content->tree.frames, encoder->texts.ids[text]));
	}
	writer_text(out, "],");
	print_labels(&encoder->content->labels, out);
	writer_byte(out, ',');
	print_spans(encoder->content, out);
	writer_byte(out, ',');
	print_pauses(&encoder->content->pauses, out);
	writer_put(out, "}", sizeof("}"));
}

static void write_tree(const struct encoder *encoder)
{
	const struct page_tree *tree = &encoder->content->tree;
	struct writer *out = encoder->out;

	writer_varint(out, encoder->frames.count);
	for (uint32_t number = 1; number <= encoder->frames.count; number++) {
		const struct report_frame *frame = frame_at(encoder, encoder->frames.ids[number]);

		writer_varint(out, encoder->texts.numbers[frame->name]);
		writer_varint(out, encoder->texts.numbers[frame->file]);
		writer_varint(out, frame->line > 0 ? (uint64_t)frame->line : 0);
		writer_varint(out, frame->kind);
	}
	writer_varint(out, tree->nodes.count);
	for (uint32_t place = 1; place <= tree->nodes.count; place++) {
		uint32_t parent = page_tree_node(tree, encoder->nodes[place])->parent, steps = 0;

		for (uint32_t at = encoder->nodes[place - 1]; at != parent; steps++)
			at = page_tree_node(tree, at)->parent;
		writer_varint(out, steps);
	}
	for (uint32_t place = 1; place <= tree->nodes.count; place++)
		writer_varint(out,
			      encoder->frames
				      .numbers[page_tree_node(tree, encoder->nodes[place])->frame]);
}

enum column {
	COLUMN_TIME,
	COLUMN_NODE,
	COLUMN_LABELS,
	COLUMN_SPAN,
	COLUMN_WEIGHT,
	COLUMNS,
};

static uint64_t cell_of(const struct encoder *encoder, uint32_t index, enum column column)
{
	const struct page_entry *entry =
		page_content_entry(encoder->content, encoder->order[index]);

	switch (column) {
	case COLUMN_TIME:
		return (uint64_t)(entry->time_ms -
				  (index ? page_content_entry(encoder->content,
							      encoder->order[index - 1])
						   ->time_ms
					 : -1));
	case COLUMN_NODE:
		return encoder->places[entry->node];
	case COLUMN_LABELS:
		return entry->labels;
	case COLUMN_SPAN:
		return entry->span;
	default:
		return encoder->weights[encoder->order[index] - 1] - 1;
	}
}

static void write_entries(const struct encoder *encoder)
{
	const struct page_content *content = encoder->content;
	const struct intern *weights = &encoder->distinct_weights;
	uint32_t counts[PAGE_LABELS_SOURCES] = { 0 };

	for (uint32_t id = 1; id <= content->entries.count; id++)
		counts[page_content_entry(content, id)->source]++;
	for (size_t source = 0; source < PAGE_LABELS_SOURCES; source++)
		writer_varint(encoder->out, counts[source]);
	for (enum column column = 0; column < COLUMNS; column++)
		for (uint32_t index = 0; index < content->entries.count; index++)
			writer_varint(encoder->out, cell_of(encoder, index, column));
	writer_varint(encoder->out, weights->count);
	for (size_t type = 0; type < content->sides->profiles[0]->type_count; type++)
		for (uint32_t id = 1; id <= weights->count; id++)
			writer_varint(
				encoder->out,
				varint_zigzag(((const int64_t *)intern_key(weights, id))[type]));
}

bool page_data_write(const struct page_content *content, struct writer *out)
{
	const struct frames *frames = &content->tree.frames;
	struct encoder encoder = {
		.content = content,
		.out = out,
		.places = new_ids(content->tree.nodes.count),
		.nodes = new_ids(content->tree.nodes.count),
		.order = new_ids(content->entries.count),
		.weights = new_ids(content->entries.count),
		.frames = { new_ids(frames->table.count), new_ids(frames->table.count), 0 },
		.texts = { new_ids(frames->texts.count), new_ids(frames->texts.count), 0 },
	};
	uint32_t *arrays[] = { encoder.places,	      encoder.nodes,	      encoder.order,
			       encoder.weights,	      encoder.frames.numbers, encoder.frames.ids,
			       encoder.texts.numbers, encoder.texts.ids };
	bool done = true;

	for (size_t i = 0; i < ARRAY_COUNT(arrays); i++)
		done = done && arrays[i];
	if (done)
		order_tree(&encoder);
	done = done && order_entries(&encoder);
	if (done) {
		print_names(&encoder);
		write_tree(&encoder);
		write_entries(&encoder);
	}
	for (size_t i = 0; i < ARRAY_COUNT(arrays); i++)
		free(arrays[i]);
	intern_clear(&encoder.distinct_weights);
	return done;
}
