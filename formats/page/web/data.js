// Reads what formats/page/html.c and formats/page/data.c wrote.
//
// A page has .samples and .tables for each event; those of the first have ids too. #samples is
// base64 of gzip of: the Names as JSON, a NUL, and then varints.
// - The count of frames, and for each its name, file, line and kind.
// - The count of nodes in the tree of stacks. In preorder, how far up from the node before each one's
//   parent is; then each one's frame.
// - The count of entries from each of four sources: the old and new side, then the same before --focus.
//   Column by column: time, as a step from -1, which is none; node; label set; span; weight.
// - The count of weights, and for each sample type their zigzag values.

/** @typedef {[key: string, value: string][]} LabelSet */
/** @typedef {[from: number, to: number]} TimeRange Milliseconds since the epoch; `to` is just outside. */
/** @typedef {[begin: number, end: number]} Run Of entries. */

/**
 * @typedef {object} Side One profile.
 * @property {string} title
 * @property {number} time Nanoseconds since the epoch, or 0.
 * @property {number} duration
 * @property {string[]} comments
 * @property {number} period As the profile states it.
 * @property {[name: string, unit: string]} periodType
 * @property {number[]} periods By type; 0 if unknown.
 * @property {number[]} stackWeights Likewise: what one stack that was taken weighs, for judging noise.
 */

/**
 * @typedef {object} Tables The JSON in #tables.
 * @property {[name: string, unit: string, isLevel: number][]} types
 * @property {number} mainType
 * @property {Side[]} sides One, or the old and the new.
 * @property {string} scaledTo
 * @property {number} scale What the command multiplied the old side by.
 * @property {number} isBlamed Whether the command was asked to show blame.
 * @property {string[]} deadlocks
 * @property {number} sigmas
 * @property {number} step Milliseconds that the page rounds times down to; 0 if it has none.
 * @property {number} resolution Of the profile's own times.
 * @property {"" | "live" | "view" | "view at first"} server That made the page. The last has no samples yet.
 * @property {number} limit On the page's size.
 * @property {{callerLines: number, frames: number, labels: number, threads: number}} lost To that limit.
 * @property {{name: string, isShown: number, isLive: number, needsJvm: number, hasClass: number}[]} events
 */

/**
 * @typedef {object} Names
 * @property {string[]} texts
 * @property {LabelSet} labels
 * @property {number[][]} labelSets
 * @property {[id: string, name: string, traceId: string, start: number, duration: number, parent: number,
 *   state: number, ...microseconds: number[]][]} spans The last are by enum cause.
 * @property {[operation: string, cause: string, kind: number, count: number, microsecond: number, duration: number,
 *   reaching: number, heapBefore: number, heapAfter: number][]} pauses
 */

/** In the order of enum span_state. */
const SPAN_OPEN = 0, SPAN_SUMMARY = 2;

/** What a stack holds, as bits. */
const MARKS = { broken: 1, lost: 2, unsampled: 4, folded: 8, lockWait: 16, blame: 32 };
/** @type {[number, RegExp][]} */
const MARKED_NAMES = [
	[MARKS.broken, /^\[broken/], [MARKS.lost, /^\[lost]$/], [MARKS.unsampled, /^\[unsampled]$/],
	[MARKS.folded, /^\[small frames]$/], [MARKS.blame, /^\[(held by|waiting for|paused by|throttled by) /],
	[MARKS.lockWait, /^java\.util\.concurrent\.locks\.(Reentrant|Stamped)[\w$]*\.\w*[lL]ock|^ObjectMonitor::[eE]nter/],
	[MARKS.lockWait, /^_*(GI_+)?(pthread_(mutex|rwlock)_(timed|clock)?(rd|wr)?lock|lll_lock_wait)/],
];

/**
 * @param {string} encoded
 * @returns {Uint8Array}
 */
function fromBase64(encoded) {
	// Several times faster, but only in recent browsers.
	const builtIn = Reflect.get(Uint8Array, "fromBase64");
	if (builtIn)
		return builtIn(encoded);

	const text = atob(encoded), bytes = new Uint8Array(text.length);
	for (let i = 0; i < text.length; i++)
		bytes[i] = text.charCodeAt(i);
	return bytes;
}

class VarintReader {
	/** @param {Uint8Array} bytes */
	constructor(bytes) {
		this.bytes = bytes;
		this.at = 0;
	}

	/** Not with shifts, which would stop at 32 bits. */
	next() {
		let value = 0, place = 1;
		for (; this.bytes[this.at] >= 128; place *= 128)
			value += (this.bytes[this.at++] - 128) * place;
		return value + this.bytes[this.at++] * place;
	}

	/** The sign is in the first byte: a large value has no room for it. */
	nextSigned() {
		const isNegative = this.bytes[this.at] & 1, size = Math.ceil(this.next() / 2);
		return isNegative ? -size : size;
	}

	/**
	 * Nearly all of the data comes this way.
	 * @param {number} count
	 * @param {number} first The index of the first that is read.
	 */
	column(count, first = 0) {
		const { bytes } = this, column = new Int32Array(count);
		let { at } = this;

		for (let i = first; i < count; i++) {
			let byte = bytes[at++], value = byte & 127;
			for (let shift = 7; byte > 127; shift += 7)
				value |= ((byte = bytes[at++]) & 127) << shift;
			column[i] = value;
		}
		this.at = at;
		return column;
	}
}

/** The tree of all stacks, in preorder. Node 0 is the root, and has frame 0. */
class Stacks {
	/**
	 * @param {VarintReader} reader
	 * @param {Int32Array} frameNames
	 * @param {string[]} texts
	 */
	constructor(reader, frameNames, texts) {
		const count = this.count = reader.next() + 1, stepsUp = reader.column(count, 1);
		const frames = this.frames = reader.column(count, 1);
		const parents = this.parents = new Int32Array(count), depths = this.depths = new Int32Array(count);
		const names = this.names = new Int32Array(count), marks = this.marks = new Uint8Array(count);
		/** A node's subtree is the nodes from it up to this one. */
		const ends = this.ends = new Int32Array(count).fill(count);
		const nameMarks = Uint8Array.from(texts, text =>
			MARKED_NAMES.reduce((bits, [bit, regex]) => regex.test(text) ? bits | bit : bits, 0));

		for (let node = 1; node < count; node++) {
			let parent = node - 1;
			for (let steps = stepsUp[node]; steps > 0; steps--, parent = parents[parent])
				ends[parent] = node;
			parents[node] = parent;
			depths[node] = depths[parent] + 1;
			names[node] = frameNames[frames[node]];
			marks[node] = marks[parent] | nameMarks[names[node]];
		}
		this.nameCount = texts.length;
		this.outermost = this.outermostUnder([0]);
	}

	/**
	 * By node: whether it is in one of these subtrees, and the first of its name on the way there.
	 * @param {number[]} roots
	 */
	outermostUnder(roots) {
		const { names, ends } = this;
		const outermost = new Uint8Array(this.count), coveredTo = new Int32Array(this.nameCount);

		for (const root of roots) {
			for (let node = root; node < ends[root]; node++) {
				if (node >= coveredTo[names[node]]) {
					outermost[node] = 1;
					coveredTo[names[node]] = ends[node];
				}
			}
		}
		return outermost;
	}

	/**
	 * By node: the name in its stack that has the lowest total, of those that reach `least`; or 0.
	 * @param {Float64Array} counts By node. They become the sums of the subtrees.
	 * @param {number} least
	 */
	rarestNames(counts, least) {
		const { names, parents, outermost } = this;
		const totals = new Float64Array(this.nameCount), rarest = new Int32Array(this.count);

		for (let node = this.count - 1; node > 0; node--) {
			counts[parents[node]] += counts[node];
			totals[names[node]] += outermost[node] * counts[node];
		}
		totals[0] = Infinity;
		for (let node = 1; node < this.count; node++) {
			const total = totals[names[node]], above = rarest[parents[node]];
			rarest[node] = total >= least && total <= totals[above] ? names[node] : above;
		}
		return rarest;
	}

	/**
	 * By node: whether its stack holds a picked name.
	 * @param {Uint8Array} picked
	 */
	holding(picked) {
		const { names, parents } = this, holds = new Uint8Array(this.count);

		for (let node = 1; node < this.count; node++)
			holds[node] = picked[names[node]] | holds[parents[node]];
		return holds;
	}
}

/** Values with their stack, labels, span and time. Those of one source are in order of time. */
class Entries {
	/**
	 * @param {VarintReader} reader
	 * @param {number} typeCount
	 * @param {Uint8Array} marks By node.
	 */
	constructor(reader, typeCount, marks) {
		let count = 0;
		/** @type {Run[]} */
		this.sources = [0, 1, 2, 3].map(() => [count, count += reader.next()]);
		this.count = count;
		this.times = new Float64Array(count);
		for (let entry = 0, time = -1; entry < count; entry++)
			this.times[entry] = time += reader.next();
		this.nodes = reader.column(count);
		this.labels = reader.column(count);
		this.spans = reader.column(count);
		this.weights = reader.column(count);
		this.marks = new Uint8Array(count);
		this.use(this.nodes, marks);

		const length = reader.next();
		/** By type and weight. */
		this.values = Array.from({ length: typeCount }, () => Float64Array.from({ length }, () => reader.nextSigned()));
		this.firstTimed = this.firstFrom(0);
	}

	/**
	 * @param {Int32Array} nodes By entry.
	 * @param {Uint8Array} marks By node.
	 */
	use(nodes, marks) {
		this.nodes = nodes;
		for (let entry = 0; entry < this.count; entry++)
			this.marks[entry] = marks[nodes[entry]];
	}

	/** @param {number} time */
	firstFrom(time) {
		let low = 0, high = this.count;
		while (low < high) {
			const middle = (low + high) >>> 1;
			if (this.times[middle] < time)
				low = middle + 1;
			else
				high = middle;
		}
		return low;
	}

	/**
	 * @param {TimeRange} range
	 * @returns {Run}
	 */
	within([from, to]) {
		return [this.firstFrom(Math.max(from, 0)), this.firstFrom(Math.max(to, 0))];
	}
}

class Profile {
	/**
	 * @param {Tables} tables
	 * @param {Uint8Array} bytes
	 */
	constructor(tables, bytes) {
		const namesEnd = bytes.indexOf(0), reader = new VarintReader(bytes.subarray(namesEnd + 1));
		/** @type {Names} */
		const { texts, labels, labelSets, spans, pauses } =
			JSON.parse(new TextDecoder().decode(bytes.subarray(0, namesEnd)));
		const frames = reader.column(4 * (reader.next() + 1), 4);
		const column = (/** @type {number} */ at) => frames.filter((_, index) => index % 4 === at);

		this.tables = tables;
		this.texts = texts;
		this.event = tables.events.find(event => event.isShown);
		this.labelSets = labelSets.map(set => set.map(label => labels[label]));
		/** Numbered from 1. The start is a time, and the duration is in nanoseconds. */
		this.spans = spans.map(([id, name, traceId, start, duration, parent, state, ...account], index) =>
			({ number: index + 1, id, name, traceId, start, duration, parent, state, account }));
		/** Likewise. */
		this.pauses = pauses.map(([operation, cause, kind, count, microsecond, duration, reaching, before, after]) =>
			({ operation, cause, kind, count, start: microsecond / 1e3, duration, reaching, before, after }));

		// By frame.
		this.names = column(0);
		this.files = column(1);
		this.lines = column(2);
		this.kinds = column(3).map((kind, frame) => this.isClass(frame, kind) ? CLASS_KIND : kind);

		this.stacks = new Stacks(reader, this.names, texts);
		this.entries = new Entries(reader, tables.types.length, this.stacks.marks);
		this.extent = this.findExtent();
		/** By entry, as the page holds them; null if that is with no blame. */
		this.blamedNodes = this.event?.name === "wall" && this.stacks.marks.some(mark => mark & MARKS.blame)
			? this.entries.nodes : null;

		/** Each text's place in alphabetical order. */
		this.ranks = new Uint32Array(texts.length);
		[...texts.keys()].sort((a, b) => texts[a] < texts[b] ? -1 : 1).forEach((text, rank) => this.ranks[text] = rank);
		/** @type {Map<string, Float64Array>} */
		this.scratches = new Map();
	}

	/**
	 * One for each event. They share their extent, so that a time stays in its place.
	 * @param {Document} page
	 */
	static async loadAll(page) {
		const tables = page.querySelectorAll("script.tables");
		const profiles = await Promise.all([...page.querySelectorAll("script.samples")].map(async (samples, index) => {
			// @ts-ignore: TypeScript 4 does not know DecompressionStream.
			const gunzip = new DecompressionStream("gzip");
			const bytes = await new Response(new Response(fromBase64(samples.textContent ?? "")).body?.pipeThrough(gunzip))
				.arrayBuffer();
			return new Profile(JSON.parse(tables[index].textContent ?? ""), new Uint8Array(bytes));
		}));
		const ends = profiles.flatMap(profile => profile.extent ?? []);

		profiles.forEach(profile => profile.extent &&= [Math.min(...ends), Math.max(...ends)]);
		return profiles;
	}

	/**
	 * What was allocated or waited for is a leaf with no kind and no file.
	 * @param {number} frame
	 * @param {number} kind
	 */
	isClass(frame, kind) {
		return this.event?.hasClass && frame && !kind && !this.files[frame] && this.texts[this.names[frame]][0] !== "[";
	}

	/** @param {boolean} isShown Whether stacks go on into what held them up. */
	showBlame(isShown) {
		const { blamedNodes, stacks: { count, marks, parents } } = this;
		if (!blamedNodes)
			return;

		const cut = new Int32Array(count);
		for (let node = 1; node < count; node++)
			cut[node] = !isShown && marks[node] & MARKS.blame ? cut[parents[node]] : node;
		this.entries.use(blamedNodes.map(node => cut[node]), marks);
	}

	/** @returns {TimeRange | null} */
	findExtent() {
		const { times, firstTimed, count } = this.entries, { sides: [{ time, duration }], step } = this.tables;

		return firstTimed === count ? null : [Math.min(times[firstTimed], Math.floor(time / 1e6) || Infinity),
			Math.max(times[count - 1] + step, Math.floor((time + duration) / 1e6))];
	}

	/**
	 * A zeroed number for each node. Fresh memory costs more than the sums do, so it is that of the
	 * last call for the same purpose.
	 * @param {string} purpose
	 */
	scratch(purpose) {
		const numbers = this.scratches.get(purpose)?.fill(0) ?? new Float64Array(this.stacks.count);

		this.scratches.set(purpose, numbers);
		return numbers;
	}

	/**
	 * @param {number} type
	 * @returns {Map<string, Map<string, number>>} For each label key, the magnitude of each of its values.
	 */
	labelSums(type) {
		const { labels, weights, values, sources } = this.entries;
		const bySet = new Float64Array(this.labelSets.length), sums = new Map();

		for (let entry = 0; entry < sources[1][1]; entry++)
			bySet[labels[entry]] += Math.abs(values[type][weights[entry]]);
		this.labelSets.forEach((set, index) => {
			for (const [key, value] of bySet[index] ? set : []) {
				if (!sums.has(key))
					sums.set(key, new Map());
				addTo(sums.get(key), value, bySet[index]);
			}
		});
		return sums;
	}
}
