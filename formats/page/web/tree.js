// The tree that the graph shows. A node joins the stacks' nodes of one name, and is split among its
// children only when somebody looks at them, so the cost follows what is on the screen.

class TreeNode {
	/**
	 * @param {TreeNode | null} parent
	 * @param {number} name A text; 0 for the root.
	 */
	constructor(parent, name) {
		this.parent = parent;
		this.name = name;
		/** @type {number} */
		this.depth = parent ? parent.depth + 1 : 0;
		/** @type {number[]} The nodes of the stacks that it stands for. */
		this.at = [];
		/** @type {number[]} In a tree of callers, the node that each of those was reached from. */
		this.from = [];
		/** In the values' unit. Old and new add up, so that vanished code keeps a width. */
		this.left = 0;
		this.width = 0;
		this.value = 0;
		this.old = 0;
		/** The kind that most of it has. */
		this.kind = 0;
		/** @type {TreeNode[] | null} */
		this.children = null;
		/** The depth of its longest stack; 0 until it is needed. */
		this.deepest = 0;
	}

	/** From the root down to this node. */
	path() {
		const path = [];
		for (let node = /** @type {TreeNode | null} */ (this); node; node = node.parent)
			path.push(node);
		return path.reverse();
	}
}

class Tree {
	/**
	 * @param {Choice} choice
	 * @param {boolean} callers
	 * @param {number} focus The name that stacks start from, or 0.
	 */
	constructor(choice, callers, focus) {
		const { profile, self } = choice, { stacks } = profile;

		this.choice = choice;
		this.profile = profile;
		this.callers = callers;
		this.focus = focus;
		/** What a node of the stacks adds to the tree: its subtree, or for callers what starts there. */
		this.amounts = callers && !focus ? self
			: new Sums(profile, "tree", self.isPlain).addUp(self, stacks, callers ? focus : -1);
		/** The nodes of the stacks that the first row stands for. */
		this.firsts = this.findFirsts();
		/** By node of the stacks: whether it counts for its name's total. */
		this.counted = focus && !callers ? stacks.outermostUnder(this.firsts) : stacks.outermost;
		this.root = new TreeNode(null, 0);
		this.firsts.forEach(node => this.amounts.addTo(node, this.root));
		/** Scratch for split: by name, 1 + the index of its child. */
		this.slots = new Uint32Array(profile.texts.length);
		/** @type {{node: TreeNode, ending: Sums, total: Sums} | null} */
		this.lastSums = null;
	}

	findFirsts() {
		const { names, ends, count } = this.profile.stacks, { callers, focus, amounts: { width } } = this;
		const firsts = [];

		for (let node = 1; node < count;) {
			const isFirst = width[node] !== 0 && (!focus || names[node] === focus);
			if (isFirst)
				firsts.push(node);
			node = !callers && (isFirst || width[node] === 0) ? ends[node] : node + 1;
		}
		return firsts;
	}

	/**
	 * In alphabetical order.
	 * @param {TreeNode} node
	 */
	childrenOf(node) {
		return node.children ??= this.split(node);
	}

	/** @param {TreeNode} node */
	split(node) {
		const { ranks, stacks: { names, parents, ends } } = this.profile, { slots, amounts, callers } = this;
		/** @type {TreeNode[]} */
		const children = [];
		const add = (/** @type {number} */ at, /** @type {number} */ from) => {
			slots[names[at]] ||= children.push(new TreeNode(node, names[at]));
			const child = children[slots[names[at]] - 1];
			child.at.push(at);
			if (callers)
				child.from.push(from);
			amounts.addTo(from, child);
		};

		if (!node.parent)
			this.firsts.forEach(first => add(first, first));
		node.at.forEach((at, index) => {
			if (callers && parents[at])
				add(parents[at], node.from[index]);
			for (let next = at + 1; !callers && next < ends[at]; next = ends[next])
				if (amounts.width[next] !== 0)
					add(next, next);
		});

		let { left } = node;
		for (const child of children.sort((a, b) => ranks[a.name] - ranks[b.name])) {
			slots[child.name] = 0;
			child.kind = this.kindOf(child);
			child.left = left;
			left += child.width;
		}
		return children;
	}

	/** @param {TreeNode} node */
	startsOf(node) {
		return !node.parent ? this.firsts : this.callers ? node.from : node.at;
	}

	/** @param {TreeNode} node */
	kindOf(node) {
		const { kinds, stacks: { frames } } = this.profile, starts = this.startsOf(node);

		if (starts.length === 1)
			return kinds[frames[node.at[0]]];
		const widths = KINDS.map(() => 0);
		node.at.forEach((at, index) => widths[kinds[frames[at]]] += this.amounts.width[starts[index]]);
		return widths.indexOf(Math.max(...widths));
	}

	/**
	 * What a node spends in itself, and the widths of its frames, which differ in line or kind.
	 * @param {TreeNode} node
	 */
	details(node) {
		const self = new TreeNode(null, 0), starts = this.startsOf(node);
		/** @type {Map<number, number>} */
		const frames = new Map();

		node.at.forEach((at, index) => {
			addTo(frames, this.profile.stacks.frames[at], this.amounts.width[starts[index]]);
			if (at === starts[index])
				this.choice.self.addTo(at, self);
		});
		return { self, frames };
	}

	/** @param {TreeNode} node */
	deepestIn(node) {
		const { depths, ends } = this.profile.stacks, { width } = this.amounts;

		for (const start of node.deepest ? [] : this.startsOf(node)) {
			const above = this.callers ? 0 : depths[start] - Math.max(node.depth, 1);
			let deepest = depths[start];
			for (let at = start; !this.callers && at < ends[start]; at = width[at] === 0 ? ends[at] : at + 1)
				if (width[at] !== 0 && depths[at] > deepest)
					deepest = depths[at];
			node.deepest = Math.max(node.deepest, deepest - above);
		}
		return node.deepest;
	}

	/**
	 * For the samples in a node: where the part of their stacks that is shown ends, and the totals of
	 * that. They last until the next call.
	 * @param {TreeNode} node
	 */
	sumsIn(node) {
		const { profile, amounts, callers, choice: { self } } = this, { stacks } = profile;

		if (!node.parent && !callers && !this.focus)
			return { ending: self, total: amounts };
		if (this.lastSums?.node === node)
			return this.lastSums;
		const ending = new Sums(profile, "ending", self.isPlain);
		for (const start of this.startsOf(node))
			ending.copy(callers ? amounts : self, start, callers ? start + 1 : stacks.ends[start]);
		const total = new Sums(profile, "total", self.isPlain).addUp(ending, stacks);
		return this.lastSums = { node, ending, total };
	}

	/**
	 * By node of the stacks: whether the samples that end there are in a node of the tree.
	 * @param {TreeNode} node
	 */
	leavesIn(node) {
		const { names, parents, count } = this.profile.stacks, leaves = new Uint8Array(count);

		this.startsOf(node).forEach(start => leaves[start] = 1);
		for (let at = 1; at < count; at++)
			if (!this.callers || this.focus && names[at] !== this.focus)
				leaves[at] |= leaves[parents[at]];
		return leaves;
	}

	/**
	 * How much of a node holds a picked name, and the depth at which most of that first does.
	 * @param {TreeNode} node
	 * @param {Uint8Array} picked By name.
	 */
	search(node, picked) {
		const { names, depths, ends, count } = this.profile.stacks, { callers, counted } = this;
		const { ending, total } = this.sumsIn(node), found = new TreeNode(null, 0);
		const byDepth = new Float64Array(this.deepestIn(node) + 1);
		// By depth, on the way to the current node: that of the first frame shown, and of the match.
		const tops = [0], matches = [0];

		for (let at = 1; at < count; at = total.width[at] === 0 ? ends[at] : at + 1) {
			const depth = depths[at], top = tops[depth] = tops[depth - 1] || counted[at] && depth;
			const own = top && picked[names[at]] && depth;
			const match = matches[depth] = callers ? own || matches[depth - 1] : matches[depth - 1] || own;
			if (match && ending.width[at] !== 0) {
				ending.addTo(at, found);
				byDepth[1 + (callers ? depth - match : match - top)] += ending.width[at];
			}
		}
		found.depth = byDepth.indexOf(byDepth.reduce((a, b) => Math.max(a, b)));
		return found;
	}

	/**
	 * By node of the stacks: whether the tree has a picked name there or further on.
	 * @param {Uint8Array} picked
	 */
	leadingTo(picked) {
		const { stacks } = this.profile, { names, parents, count } = stacks;
		const leads = this.callers ? stacks.holding(picked) : new Uint8Array(count);

		for (let at = count - 1; !this.callers && at > 0; at--)
			leads[parents[at]] |= leads[at] |= this.amounts.width[at] === 0 ? 0 : picked[names[at]];
		return leads;
	}

	/**
	 * The next node with a picked name, in the order of reading, and round again. Null if there is none.
	 * @param {TreeNode} from
	 * @param {Uint8Array} picked
	 * @param {boolean} backwards
	 */
	nextMatch(from, picked, backwards) {
		const leads = this.leadingTo(picked);
		const onward = (/** @type {TreeNode[]} */ nodes) => nodes.filter(node => node.at.some(at => leads[at]));
		const beside = (/** @type {TreeNode} */ node) => onward((node.parent?.children ?? []).filter(sibling =>
			Math.sign(this.profile.ranks[sibling.name] - this.profile.ranks[node.name]) === (backwards ? -1 : 1)));
		const lastUnder = (/** @type {TreeNode} */ node) => {
			for (let child; (child = onward(this.childrenOf(node)).pop());)
				node = child;
			return node;
		};
		const before = (/** @type {TreeNode} */ node) => {
			const sibling = beside(node).pop();
			return sibling || !node.parent ? lastUnder(sibling ?? node) : node.parent;
		};
		const after = (/** @type {TreeNode} */ node) => {
			let [next] = onward(this.childrenOf(node));
			for (; !next && node.parent; node = node.parent)
				[next] = beside(node);
			return next ?? this.root;
		};

		if (!onward(this.childrenOf(this.root)).length)
			return null;
		do
			from = backwards ? before(from) : after(from);
		while (!picked[from.name]);
		return from;
	}
}
