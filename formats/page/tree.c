#include "formats/page/tree.h"

#include "formats/page/heaviest.h"
#include "platform/base/array.h"

#include <sys/param.h>

enum {
	/* A name takes the room of many nodes. */
	NODES_PER_FOLDED_NAME = 16
};

struct builder {
	struct page_tree *tree;
	size_t most, kept_by_pruning;
	float *self_weights; /* by text - 1; zero for a name that folded stacks do not keep */
	size_t name_count, name_capacity;
	uint32_t folded_frame;
	bool is_full, out_of_memory;
};

/* Returns the node where the stack ends. */
typedef uint32_t place_fn(struct builder *builder, const uint32_t *stack, size_t depth,
			  float weight);

static const struct report_frame *frame_at(const struct page_tree *tree, uint32_t frame)
{
	return intern_key(&tree->frames.table, frame);
}

static uint32_t add_frame(struct builder *builder, struct report_frame frame)
{
	uint32_t id = intern_add(&builder->tree->frames.table, &frame, sizeof(frame));

	builder->out_of_memory |= !id;
	return id;
}

static void drop_caller_lines(struct builder *builder, uint32_t *stack, size_t depth)
{
	struct page_tree *tree = builder->tree;
	size_t count = (size_t)tree->frames.table.count + 1;

	builder->out_of_memory |=
		!array_reserve(tree->without_line, tree->without_line_capacity, count);
	while (!builder->out_of_memory && tree->without_line_count < count)
		tree->without_line[tree->without_line_count++] = 0;
	for (size_t i = 1; !builder->out_of_memory && i < depth; i++) {
		if (!tree->without_line[stack[i]]) {
			struct report_frame frame = *frame_at(tree, stack[i]);

			frame.line = 0;
			tree->without_line[stack[i]] = add_frame(builder, frame);
		}
		stack[i] = tree->without_line[stack[i]];
	}
}

/* Zero if there is none. */
static uint32_t find_child(struct page_tree *tree, uint32_t parent, uint32_t frame)
{
	uint32_t child = tree->notes[parent].last_child;

	if (child && page_tree_node(tree, child)->frame == frame)
		return child;
	child = intern_find(&tree->nodes, &(struct page_node){ parent, frame },
			    sizeof(struct page_node));
	tree->notes[parent].last_child = child;
	return child;
}

static uint32_t add_child(struct builder *builder, uint32_t parent, uint32_t frame)
{
	struct page_tree *tree = builder->tree;
	uint32_t child =
		array_reserve(tree->notes, tree->note_capacity, (size_t)tree->nodes.count + 2)
			? intern_add(&tree->nodes, &(struct page_node){ parent, frame },
				     sizeof(struct page_node))
			: 0;

	builder->out_of_memory |= !child;
	if (child) {
		tree->notes[child] = (struct page_node_note){ 0 };
		tree->notes[parent].last_child = child;
	}
	return child;
}

static uint32_t place_whole(struct builder *builder, const uint32_t *stack, size_t depth,
			    float weight)
{
	struct page_tree *tree = builder->tree;
	uint32_t node = 0;

	for (bool is_new = false; depth-- && !builder->out_of_memory;) {
		uint32_t child = is_new ? 0 : find_child(tree, node, stack[depth]);

		is_new = !child;
		node = child ?: add_child(builder, node, stack[depth]);
		tree->notes[node].weight += weight;
	}
	return node;
}

static uint32_t place_until_full(struct builder *builder, const uint32_t *stack, size_t depth,
				 float weight)
{
	uint32_t node = place_whole(builder, stack, depth, weight);

	builder->is_full = builder->tree->nodes.count > builder->most;
	return node;
}

/* Keeps the heaviest nodes. A parent is at least as heavy as its child, and comes first. */
static void prune(struct builder *builder)
{
	struct page_tree *tree = builder->tree;
	struct intern old = tree->nodes;
	struct heaviest *heaviest = calloc(1, sizeof(*heaviest));
	uint32_t *new_ids = calloc((size_t)old.count + 1, sizeof(*new_ids));

	builder->out_of_memory |= !heaviest || !new_ids;
	tree->is_folded = true;
	tree->nodes = (struct intern){ 0 };
	tree->notes[0].last_child = 0;
	for (uint32_t id = 1; heaviest && id <= old.count; id++)
		heaviest_count(heaviest, tree->notes[id].weight);
	if (heaviest)
		heaviest_allow(heaviest, builder->kept_by_pruning);
	for (uint32_t id = 1; heaviest && new_ids && id <= old.count; id++) {
		const struct page_node *node = intern_key(&old, id);
		float weight = tree->notes[id].weight;

		if (!heaviest_takes(heaviest, weight))
			continue;
		new_ids[id] = add_child(builder, new_ids[node->parent], node->frame);
		tree->notes[new_ids[id]].weight = weight;
	}
	intern_clear(&old);
	free(heaviest);
	free(new_ids);
}

static float *self_weight_of(struct builder *builder, uint32_t frame)
{
	return &builder->self_weights[frame_at(builder->tree, frame)->name - 1];
}

/* Prunes on the way, to bound the memory. A branch that was pruned early may then seem lighter
 * than it is: that only changes what is folded, never a value. */
static uint32_t place_and_prune(struct builder *builder, const uint32_t *stack, size_t depth,
				float weight)
{
	size_t names = builder->tree->frames.texts.count;

	if (builder->tree->nodes.count > builder->most + builder->most / 2)
		prune(builder);
	if (!array_reserve(builder->self_weights, builder->name_capacity, names)) {
		builder->out_of_memory = true;
		return 0;
	}
	while (builder->name_count < names)
		builder->self_weights[builder->name_count++] = 0;
	*self_weight_of(builder, stack[0]) += weight;
	return place_whole(builder, stack, depth, weight);
}

static void choose_folded_names(struct builder *builder)
{
	struct heaviest *heaviest = calloc(1, sizeof(*heaviest));

	builder->out_of_memory |= !heaviest;
	if (!heaviest)
		return;
	for (size_t name = 0; name < builder->name_count; name++)
		heaviest_count(heaviest, builder->self_weights[name]);
	heaviest_allow(heaviest, builder->most / NODES_PER_FOLDED_NAME);
	for (size_t name = 0; name < builder->name_count; name++)
		if (!heaviest_takes(heaviest, builder->self_weights[name]))
			builder->self_weights[name] = 0;
	free(heaviest);
}

static uint32_t place_folded(struct builder *builder, const uint32_t *stack, size_t depth,
			     float weight)
{
	struct page_tree *tree = builder->tree;
	uint32_t node = 0;

	(void)weight;
	for (uint32_t child; depth && (child = find_child(tree, node, stack[depth - 1])); depth--)
		node = child;
	if (depth == 0)
		return node;

	bool keeps_leaf = *self_weight_of(builder, stack[0]) > 0;

	if (depth > 1 || !keeps_leaf)
		node = find_child(tree, node, builder->folded_frame)
			       ?: add_child(builder, node, builder->folded_frame);
	return keeps_leaf ? find_child(tree, node, stack[0]) ?: add_child(builder, node, stack[0])
			  : node;
}

static void place_side(struct builder *builder, const struct profile *profile, uint32_t *leaves,
		       place_fn *place)
{
	struct frames *frames = &builder->tree->frames;

	builder->out_of_memory |= !frames_use(frames, profile);
	for (uint32_t sample = 1;
	     sample <= profile->samples.count && !builder->out_of_memory && !builder->is_full;
	     sample++) {
		size_t depth = frames_expand(frames, sample);

		builder->out_of_memory |= !depth;
		if (builder->tree->lacks_caller_lines)
			drop_caller_lines(builder, frames->stack, depth);
		if (!builder->out_of_memory)
			leaves[sample] = place(builder, frames->stack, depth,
					       heaviest_weigh(profile, sample));
	}
}

static void place_all(struct builder *builder, const struct diff *sides, place_fn *place)
{
	builder->is_full = false;
	for (size_t side = 0; side < diff_side_count(sides); side++)
		place_side(builder, sides->profiles[side], builder->tree->leaves[side], place);
}

static void empty(struct page_tree *tree)
{
	intern_clear(&tree->nodes);
	tree->notes[0] = (struct page_node_note){ 0 };
	tree->is_folded = false;
}

static void fold(struct builder *builder, const struct diff *sides)
{
	struct page_tree *tree = builder->tree;
	struct report_frame folded = { .name = frames_add_text(&tree->frames, PAGE_TREE_FOLDED),
				       .kind = FRAME_MARKER };

	builder->folded_frame = add_frame(builder, folded);
	prune(builder);
	choose_folded_names(builder);
	place_all(builder, sides, place_folded);
}

bool page_tree_build(struct page_tree *tree, const struct diff *sides, size_t most_nodes)
{
	struct builder builder = { .tree = tree, .most = most_nodes };
	size_t samples = 0;

	for (size_t side = 0; side < diff_side_count(sides); side++) {
		size_t count = sides->profiles[side]->samples.count;

		tree->leaves[side] = tree->leaves[side] ?: calloc(count + 1, sizeof(uint32_t));
		builder.out_of_memory |= !tree->leaves[side];
		samples += count;
	}
	if (builder.out_of_memory || !array_reserve(tree->notes, tree->note_capacity, 1))
		return false;
	/* A folded stack adds up to two nodes. */
	builder.kept_by_pruning = most_nodes - MIN(2 * samples, most_nodes / 3 * 2);
	empty(tree);
	if (!tree->lacks_caller_lines)
		place_all(&builder, sides, place_until_full);
	tree->lacks_caller_lines |= builder.is_full;
	if (tree->lacks_caller_lines) {
		empty(tree);
		place_all(&builder, sides, place_and_prune);
	}
	if (!builder.out_of_memory && (tree->is_folded || tree->nodes.count > most_nodes))
		fold(&builder, sides);
	free(builder.self_weights);
	return !builder.out_of_memory && !tree->frames.out_of_memory;
}

void page_tree_clear(struct page_tree *tree)
{
	frames_clear(&tree->frames);
	intern_clear(&tree->nodes);
	for (size_t side = 0; side < DIFF_SIDES; side++)
		free(tree->leaves[side]);
	free(tree->notes);
	free(tree->without_line);
}
