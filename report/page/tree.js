// The call tree. A node is a range of samples, split among its children only when somebody looks
// at them, so the cost follows what is on the screen and not the size of the profile.

/**
 * @typedef {object} Amount
 * @property {number} value In a diff, of the new profile.
 * @property {number} old
 */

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
		/** Its samples are Tree.order[begin] up to Tree.order[end]. */
		this.begin = 0;
		this.end = 0;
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

/** Self and total values by name, of the samples in a node. */
class Ranking {
	/** @param {number} size */
	constructor(size) {
		const columns = () => ({ value: new Float64Array(size), old: new Float64Array(size) });

		this.self = columns();
		this.total = columns();
		/** The kind that most of the name's frames have. */
		this.kinds = new Uint8Array(size);
		this.selfByKind = new Float64Array(KINDS.length);
	}

	/**
	 * @param {Profile} profile
	 * @param {Float64Array} frameWidths
	 */
	chooseKinds({ names, kinds }, frameWidths) {
		const widths = new Float64Array(this.kinds.length * KINDS.length);

		frameWidths.forEach((width, frame) => {
			const name = names[frame], row = name * KINDS.length;
			widths[row + kinds[frame]] += width;
			if (widths[row + kinds[frame]] > widths[row + this.kinds[name]])
				this.kinds[name] = kinds[frame];
		});
	}
}

class Tree {
	/**
	 * @param {Profile} profile
	 * @param {number} type
	 * @param {boolean} callers
	 * @param {number} focus The name that stacks start from, or 0.
	 * @param {boolean[]} keptLabelSets
	 */
	constructor(profile, type, callers, focus, keptLabelSets) {
		this.profile = profile;
		this.type = type;
		this.unit = profile.tables.types[type][1];
		this.values = profile.values[type];
		/** What shares are of. */
		this.whole = Math.max(...profile.sums(type));
		/** A sample's frames, as shown, are stacks[firsts[sample] + step * i] for i < lengths[sample]. */
		this.step = callers ? -1 : 1;
		this.firsts = new Uint32Array(profile.count);
		this.lengths = new Uint32Array(profile.count);
		this.order = new Uint32Array(profile.count);
		this.root = new TreeNode(null, 0);
		/** @type {WeakMap<TreeNode, Ranking>} */
		this.rankings = new WeakMap();
		/** Scratch for split: by name, 1 + the index of its child. */
		this.slots = new Uint32Array(profile.texts.length);

		for (let sample = 0; sample < profile.count; sample++) {
			if (this.values[sample] && keptLabelSets[profile.labels[sample]] && this.cut(sample, focus)) {
				this.order[this.root.end++] = sample;
				this.count(this.root, sample);
			}
		}
	}

	/**
	 * Finds the part of a stack that is shown. False if there is none.
	 * @param {number} sample
	 * @param {number} focus
	 */
	cut(sample, focus) {
		const { starts, stacks, names } = this.profile;
		let length = starts[sample + 1] - starts[sample];
		let first = this.step > 0 ? starts[sample] : starts[sample + 1] - 1;

		for (; focus && length && names[stacks[first]] !== focus; length--)
			first += this.step;
		this.firsts[sample] = first;
		this.lengths[sample] = length;
		return length > 0;
	}

	/**
	 * @param {TreeNode} node
	 * @param {number} sample
	 */
	count(node, sample) {
		node.width += Math.abs(this.values[sample]);
		if (sample < this.profile.firstNew)
			node.old += this.values[sample];
		else
			node.value += this.values[sample];
	}

	/**
	 * The frame of a sample in the row of nodes at `depth`, or 0 if its stack ends before that.
	 * @param {number} sample
	 * @param {number} depth
	 */
	frameAt(sample, depth) {
		return depth <= this.lengths[sample]
			? this.profile.stacks[this.firsts[sample] + this.step * (depth - 1)] : 0;
	}

	/**
	 * In alphabetical order.
	 * @param {TreeNode} node
	 */
	childrenOf(node) {
		return node.children ??= node.end - node.begin === 1 ? this.onlyChild(node) : this.split(node);
	}

	/** @param {TreeNode} node */
	onlyChild(node) {
		const frame = this.frameAt(this.order[node.begin], node.depth + 1);
		if (!frame)
			return [];
		const { begin, end, left, width, value, old } = node;
		return [Object.assign(new TreeNode(node, this.profile.names[frame]),
			{ begin, end, left, width, value, old, kind: this.profile.kinds[frame] })];
	}

	/**
	 * A counting sort of the node's samples by their next frame's name. Those that end here gather
	 * under the name 0, which is then left out.
	 * @param {TreeNode} node
	 */
	split(node) {
		const { names, kinds, ranks } = this.profile;
		const samples = this.order.slice(node.begin, node.end);
		const frames = samples.map(sample => this.frameAt(sample, node.depth + 1));
		/** @type {TreeNode[]} */
		const children = [];
		/** @type {number[]} */
		const kindWidths = [];

		for (let i = 0; i < samples.length; i++) {
			const name = names[frames[i]];
			if (!this.slots[name]) {
				this.slots[name] = children.push(new TreeNode(node, name));
				KINDS.forEach(() => kindWidths.push(0));
			}
			const slot = this.slots[name] - 1, child = children[slot], kind = kinds[frames[i]];
			const widths = slot * KINDS.length;
			child.end++;
			this.count(child, samples[i]);
			kindWidths[widths + kind] += Math.abs(this.values[samples[i]]);
			if (kindWidths[widths + kind] > kindWidths[widths + child.kind])
				child.kind = kind;
		}

		const sorted = [...children].sort((a, b) => ranks[a.name] - ranks[b.name]);
		let { begin, left } = node;
		for (const child of sorted) {
			const size = child.end;
			child.begin = child.end = begin;
			child.left = left;
			begin += size;
			left += child.name ? child.width : 0;
		}
		for (let i = 0; i < samples.length; i++)
			this.order[children[this.slots[names[frames[i]]] - 1].end++] = samples[i];
		children.forEach(child => this.slots[child.name] = 0);
		return sorted.filter(child => child.name);
	}

	/**
	 * What a node spends in itself, and the widths of its frames, which differ in line or kind.
	 * @param {TreeNode} node
	 */
	details(node) {
		const self = new TreeNode(null, 0);
		/** @type {Map<number, number>} */
		const frames = new Map();

		for (const sample of node.depth ? this.order.subarray(node.begin, node.end) : []) {
			const at = this.firsts[sample] + this.step * (node.depth - 1);
			addTo(frames, this.profile.stacks[at], Math.abs(this.values[sample]));
			if (at === this.profile.starts[sample + 1] - 1)
				this.count(self, sample);
		}
		return { self, frames };
	}

	/** @param {TreeNode} node */
	deepestIn(node) {
		return node.deepest ||= this.order.subarray(node.begin, node.end)
			.reduce((deepest, sample) => Math.max(deepest, this.lengths[sample]), 0);
	}

	/** @param {TreeNode} node */
	rankingOf(node) {
		// An only child has the same samples as its parent.
		while (node.parent?.begin === node.begin && node.parent.end === node.end)
			node = node.parent;
		const ranking = this.rankings.get(node) ?? this.rank(node);
		this.rankings.set(node, ranking);
		return ranking;
	}

	/** @param {TreeNode} node */
	rank(node) {
		const { stacks, starts, names, kinds, texts, firstNew } = this.profile;
		const ranking = new Ranking(texts.length);
		const lastSample = new Int32Array(texts.length).fill(-1), frameWidths = new Float64Array(names.length);

		for (const sample of this.order.subarray(node.begin, node.end)) {
			const value = this.values[sample], side = sample < firstNew ? "old" : "value";
			const total = ranking.total[side], length = this.lengths[sample], width = Math.abs(value);
			const start = this.step > 0 ? this.firsts[sample] : this.firsts[sample] - length + 1;

			for (let at = start; at < start + length; at++) {
				const name = names[stacks[at]];
				if (lastSample[name] !== sample)
					total[name] += value;
				frameWidths[stacks[at]] += width;
				lastSample[name] = sample;
			}
			const leaf = stacks[starts[sample + 1] - 1];
			if (start + length === starts[sample + 1])
				ranking.self[side][names[leaf]] += value;
			ranking.selfByKind[kinds[leaf]] += width;
		}
		ranking.chooseKinds(this.profile, frameWidths);
		return ranking;
	}

	/**
	 * How much of a node holds a picked name, and the depth at which most of that first does.
	 * @param {TreeNode} node
	 * @param {Uint8Array} picked By name.
	 */
	search(node, picked) {
		const { stacks, names } = this.profile;
		const pickedFrames = Uint8Array.from(names, name => picked[name]);
		const byDepth = new Float64Array(this.deepestIn(node) + 1);
		const found = new TreeNode(null, 0);

		for (const sample of this.order.subarray(node.begin, node.end)) {
			const length = this.lengths[sample];
			let depth = 1;
			for (let at = this.firsts[sample]; depth <= length && !pickedFrames[stacks[at]]; depth++)
				at += this.step;
			if (depth <= length) {
				this.count(found, sample);
				byDepth[depth] += Math.abs(this.values[sample]);
			}
		}
		found.depth = byDepth.indexOf(byDepth.reduce((a, b) => Math.max(a, b)));
		return found;
	}

	/**
	 * A change as a multiple of what chance could do, by the rule in report/diff.c.
	 * @param {Amount} amount
	 */
	significance({ value, old }) {
		const { sides, sigmas } = this.profile.tables;
		const [oldWeight, newWeight] = sides.map(side => side.types[this.type])
			.map(type => type.sampleWeight * type.scale);
		const noise = sigmas * Math.sqrt(Math.abs(old) * newWeight + Math.abs(value) * oldWeight);

		return Math.abs(value - old) / noise || 0;
	}
}
