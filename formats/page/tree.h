/* tree.h - the stacks of a page, as a tree with a limit on its nodes. Context: thread.
 *
 * To stay within it, callers first lose their line numbers. Then the smallest branches are folded
 * into PAGE_TREE_FOLDED, under which each stack keeps its leaf, so that self values stay true. */
#pragma once

#include "formats/comparison.h"

#define PAGE_TREE_FOLDED "[small frames]"

/* A key of an intern table. The root is node 0, and a parent comes before its children. */
struct page_node {
	uint32_t parent, frame;
};

/* Zero it, and set up `frames` by line. */
struct page_tree {
	struct frames frames;
	struct intern nodes;
	uint32_t *leaves[DIFF_SIDES]; /* by sample */
	bool lacks_caller_lines, is_folded;

	struct page_node_note {
		float weight;
		uint32_t last_child; /* saves most lookups */
	} * notes;		     /* by node */
	uint32_t *without_line;	     /* by frame; 0 until it is first needed */
	size_t note_capacity, without_line_count, without_line_capacity;
};

/* It may be built again, with a lower limit. False when out of memory. */
bool page_tree_build(struct page_tree *tree, const struct diff *sides, size_t most_nodes);
void page_tree_clear(struct page_tree *tree);

static inline const struct page_node *page_tree_node(const struct page_tree *tree, uint32_t id)
{
	return intern_key(&tree->nodes, id);
}
