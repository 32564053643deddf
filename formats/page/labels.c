#include "formats/page/labels.h"

#include "formats/page/heaviest.h"
#include "platform/base/array.h"
#include "platform/base/writer.h"
#include "pprof/codec.h"

struct builder {
	struct page_labels *page;
	size_t most;
	bool pools, out_of_memory;
	struct intern all; /* as page->labels, with none left off */
	float *weights;	   /* by those - 1; negative for one that is left off */
	size_t weight_capacity;
	struct writer text;
};

static uint32_t add_label(struct builder *builder, struct intern *table, const char *key,
			  const char *value, bool as_pool)
{
	struct writer *text = writer_rewind(&builder->text);

	writer_put(text, key, strlen(key) + 1);
	if (as_pool)
		frames_put_pool(value, text);
	else
		writer_text(text, value);
	writer_byte(text, '\0');

	/* The pools of threads that were left off have as much room again. */
	bool has_room = table == &builder->all || table->count < 2 * builder->most;
	uint32_t id = has_room ? intern_add(table, text->bytes, text->size)
			       : intern_find(table, text->bytes, text->size);

	builder->out_of_memory |= text->err || (has_room && !id);
	return id;
}

/* NULL when out of memory. */
static float *weight_of(struct builder *builder, const char *key, const char *value)
{
	uint32_t known = builder->all.count;

	if (!array_reserve(builder->weights, builder->weight_capacity, (size_t)known + 1) ||
	    !builder->weights) {
		builder->out_of_memory = true;
		return NULL;
	}
	builder->weights[known] = 0;

	uint32_t id = add_label(builder, &builder->all, key, value,
				builder->pools && strcmp(key, "thread") == 0);

	return id ? &builder->weights[id - 1] : NULL;
}

static void weigh_labels(struct builder *builder, const struct profile *profile)
{
	float *set_weights = calloc((size_t)profile->label_sets.count + 1, sizeof(float));

	builder->out_of_memory |= !set_weights;
	for (uint32_t sample = 1; set_weights && sample <= profile->samples.count; sample++)
		set_weights[profile_sample_at(profile, sample)->label_set] +=
			heaviest_weigh(profile, sample);
	for (uint32_t set = 1; set_weights && set <= profile->label_sets.count; set++) {
		size_t count;
		const struct profile_label *labels = profile_label_set(profile, set, &count);

		for (size_t i = 0; i < count; i++) {
			float *weight = weight_of(builder, profile_text(profile, labels[i].key),
						  profile_label_text(profile, &labels[i]));

			if (weight)
				*weight += set_weights[set];
		}
	}
	free(set_weights);
}

static void choose_labels(struct builder *builder)
{
	struct heaviest *heaviest = calloc(1, sizeof(*heaviest));

	builder->out_of_memory |= !heaviest;
	if (!heaviest)
		return;
	for (uint32_t i = 0; i < builder->all.count; i++)
		heaviest_count(heaviest, builder->weights[i]);
	heaviest_allow(heaviest, builder->most);
	for (uint32_t i = 0; i < builder->all.count; i++)
		if (!heaviest_takes(heaviest, builder->weights[i]))
			builder->weights[i] = -1;
	builder->page->is_cut = builder->all.count > builder->most;
	free(heaviest);
}

static uint32_t copy_set(struct builder *builder, const struct profile *profile, uint32_t set)
{
	size_t count, kept = 0;
	const struct profile_label *labels = profile_label_set(profile, set, &count);
	uint32_t ids[READ_MAX_LABELS];

	for (size_t i = 0; i < count && kept < ARRAY_COUNT(ids); i++) {
		const char *key = profile_text(profile, labels[i].key);
		const char *value = profile_label_text(profile, &labels[i]);
		const float *weight = weight_of(builder, key, value);
		bool is_kept = weight && *weight >= 0, is_thread = strcmp(key, "thread") == 0;

		ids[kept] = is_kept || is_thread
				    ? add_label(builder, &builder->page->labels, key, value,
						is_thread && (builder->pools || !is_kept))
				    : 0;
		kept += ids[kept] != 0;
	}

	uint32_t id = kept ? intern_add(&builder->page->sets, ids, kept * sizeof(*ids)) : 0;

	builder->out_of_memory |= kept && !id;
	return id;
}

static uint32_t *copy_sets(struct builder *builder, const struct profile *profile)
{
	uint32_t *ids = calloc((size_t)profile->label_sets.count + 1, sizeof(*ids));

	builder->out_of_memory |= !ids;
	for (uint32_t set = 1; ids && set <= profile->label_sets.count; set++)
		ids[set] = copy_set(builder, profile, set);
	return ids;
}

bool page_labels_build(struct page_labels *labels, const struct diff *sides, size_t most,
		       bool pools)
{
	struct builder builder = { .page = labels, .most = most, .pools = pools };

	page_labels_clear(labels);
	for (size_t source = 0; source < PAGE_LABELS_SOURCES; source++)
		if (page_labels_source(sides, source))
			weigh_labels(&builder, page_labels_source(sides, source));
	choose_labels(&builder);
	for (size_t source = 0; source < PAGE_LABELS_SOURCES; source++)
		if (page_labels_source(sides, source))
			labels->set_ids[source] =
				copy_sets(&builder, page_labels_source(sides, source));
	intern_clear(&builder.all);
	free(builder.weights);
	writer_close(&builder.text);
	return !builder.out_of_memory;
}

void page_labels_clear(struct page_labels *labels)
{
	intern_clear(&labels->labels);
	intern_clear(&labels->sets);
	for (size_t source = 0; source < PAGE_LABELS_SOURCES; source++)
		free(labels->set_ids[source]);
	*labels = (struct page_labels){ 0 };
}
