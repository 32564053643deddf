// The samples that a view chooses, summed by stack. The rules are those of `sigwalk top` and `diff`.

/**
 * @typedef {object} Amount
 * @property {number} value In a comparison, of the new side.
 * @property {number} old Scaled.
 */

/** An amount and a width for each node of the stacks. Old and new add up to the width. */
class Sums {
	/**
	 * @param {Profile} profile
	 * @param {string} purpose As for Profile.scratch.
	 * @param {boolean} isPlain No old side and nothing negative, so that the values are the widths.
	 */
	constructor(profile, purpose, isPlain) {
		this.isPlain = isPlain;
		this.value = profile.scratch(purpose);
		this.width = isPlain ? this.value : profile.scratch(`${purpose} width`);
		this.old = isPlain ? null : profile.scratch(`${purpose} old`);
		this.columns = this.old ? [this.value, this.width, this.old] : [this.value];
	}

	/**
	 * @param {Sums} from
	 * @param {number} begin
	 * @param {number} end
	 */
	copy(from, begin, end) {
		for (let index = 0; index < this.columns.length; index++) {
			const to = this.columns[index], column = from.columns[index];
			for (let node = begin; node < end; node++)
				to[node] = column[node];
		}
	}

	/**
	 * Gives each node the sum of its subtree.
	 * @param {Sums} from
	 * @param {Stacks} stacks
	 * @param {number} stop A name that passes nothing on.
	 */
	addUp(from, { parents, names, count }, stop = -1) {
		for (let index = 0; index < this.columns.length; index++) {
			const sums = this.columns[index], own = from.columns[index];
			for (let node = count - 1; node > 0; node--) {
				const sum = sums[node] + own[node];
				if (sum === 0 && sums[node] === 0)
					continue;
				sums[node] = sum;
				if (stop < 0 || names[node] !== stop)
					sums[parents[node]] += sum;
			}
		}
		return this;
	}

	/**
	 * @param {number} node
	 * @param {Amount & {width: number}} amount
	 */
	addTo(node, amount) {
		amount.value += this.value[node];
		amount.width += this.width[node];
		if (this.old)
			amount.old += this.old[node];
	}
}

/** Some entries: all that a view chooses, or one side of a comparison. */
class Part {
	/**
	 * @param {Profile} profile
	 * @param {Run[]} runs
	 * @param {Uint8Array | null} keptSets By label set; null keeps all.
	 * @param {Uint8Array | null} keptSpans Likewise, by span.
	 */
	constructor(profile, runs, keptSets = null, keptSpans = null) {
		this.entries = profile.entries;
		this.runs = runs;
		this.keptSets = keptSets;
		this.keptSpans = keptSpans;
	}

	/** @param {number} entry */
	keeps(entry) {
		return (!this.keptSets || this.keptSets[this.entries.labels[entry]] === 1) &&
			(!this.keptSpans || this.keptSpans[this.entries.spans[entry]] === 1);
	}

	/**
	 * The magnitude of a type: in all, by the marks of the stacks, and that of the first type.
	 * @param {number} type
	 * @param {Float64Array} [byNode] Gets the values.
	 */
	tally(type, byNode) {
		const { nodes, weights, values, marks } = this.entries, ofType = values[type], counts = values[0];
		const keepsAll = !this.keptSets && !this.keptSpans, byMarks = new Float64Array(2 * MARKS.blame);
		let samples = 0;

		for (const [begin, end] of this.runs) {
			for (let entry = begin; entry < end; entry++) {
				if (!keepsAll && !this.keeps(entry))
					continue;
				const value = ofType[weights[entry]];
				byMarks[marks[entry]] += Math.abs(value);
				samples += Math.abs(counts[weights[entry]]);
				if (byNode)
					byNode[nodes[entry]] += value;
			}
		}
		const marked = (/** @type {number} */ mark) =>
			byMarks.reduce((sum, value, bits) => (bits & mark) === mark ? sum + value : sum, 0);
		return { all: marked(0), samples, marked };
	}
}

/** @typedef {Profile["spans"][number]} Span */

/**
 * By span: whether it passes a test, or is inside one that does.
 * @param {Profile} profile
 * @param {(span: Span) => boolean} test
 */
function spansWithin({ spans }, test) {
	const within = new Uint8Array(spans.length + 1);

	for (const span of spans)
		within[span.number] = within[span.parent] || Number(test(span));
	return within;
}

/**
 * Whether a span has the view's name and slowness.
 * @param {View} view
 * @returns {(span: Span) => boolean}
 */
function spanTest(view) {
	const least = parseDuration(view.slower);

	return span => (!view.span || span.name === view.span) &&
		(Number.isNaN(least) || span.duration > least && span.state !== SPAN_SUMMARY);
}

/**
 * @param {LabelSet} labels
 * @param {string} name Of a thread or a pool.
 */
function hasThread(labels, name) {
	return labels.some(([key, value]) => key === "thread" && (value === name || poolOf(value) === name));
}

/** @typedef {"" | "files" | "spans" | "ranges"} Compared */

class Choice {
	/**
	 * @param {Profile} profile
	 * @param {View} view
	 */
	constructor(profile, view) {
		const { types, mainType } = profile.tables, named = types.findIndex(([name]) => name === view.type);
		const opened = profile.spans.find(span => span.id === view.open);

		this.profile = profile;
		this.type = named < 0 ? mainType : named;
		this.unit = types[this.type][1];
		this.range = profile.extent && parseRange(view.range);
		this.opened = opened;
		this.keptSets = !view.thread && !view.label ? null : Uint8Array.from(profile.labelSets, labels => Number(
			(!view.thread || hasThread(labels, view.thread)) &&
			(!view.label || labels.some(([key, value]) => `${key}=${value}` === view.label))));
		this.keptSpans = view.open || view.span || !Number.isNaN(parseDuration(view.slower))
			? spansWithin(profile, view.open ? span => span === opened : spanTest(view)) : null;

		/** Why a comparison that the view asks for is not made. */
		this.refusal = "";
		const [compares, parts] = this.unlessEmpty(...this.chooseParts(view));
		this.compares = compares;
		/** One, or the old and the new. */
		this.parts = parts;
		this.isDiff = this.parts.length === 2;
		/** What ends in each node. */
		this.self = new Sums(profile, "self", !this.isDiff && profile.entries.values[this.type].every(v => v >= 0));
		this.tallies = this.parts.map((part, side) =>
			part.tally(this.type, this.isDiff && !side ? this.self.old ?? undefined : this.self.value));
		this.scale = this.isDiff ? this.findScale() : 1;
		this.finishSums();

		/** Under wall each thread has all of the time, so its share among threads would tell nothing. */
		this.isOfThread = Boolean(view.thread) && profile.event?.name === "wall";
		const ofThread = this.isOfThread ? Uint8Array.from(profile.labelSets, labels => Number(hasThread(labels, view.thread)))
			: null;
		/** What shares are of. */
		this.whole = this.isDiff ? Math.max(this.tallies[0].all * this.scale, this.tallies[1].all)
			: this.keptSets || this.keptSpans ? new Part(profile, this.parts[0].runs, ofThread).tally(this.type).all
				: this.tallies[0].all;
		const isCounted = ["samples", "contentions"].includes(types[0][0]);

		this.sampleWeights = this.tallies.map(({ all, samples }, side) => {
			const { periods, stackWeights } = profile.tables.sides[side] ?? profile.tables.sides[0];

			return Math.max(isCounted && samples ? all / samples : periods[this.type], stackWeights[this.type]);
		});
	}

	/**
	 * @param {View} view
	 * @returns {[Compared, Part[]]}
	 */
	chooseParts(view) {
		const { profile, keptSets, keptSpans, range } = this, { entries } = profile;
		const versus = range && parseRange(view.versus), name = this.opened?.name ?? view.span;
		const during = (/** @type {TimeRange | null} */ time, spans = keptSpans) => new Part(profile,
			time ? [[0, entries.firstTimed], entries.within(time)] : [entries.sources[0]], keptSets, spans);

		if (profile.tables.sides.length === 2)
			return ["files", entries.sources.slice(0, 2).map(run => new Part(profile, [run], keptSets))];
		if (view.rest && keptSpans) {
			const rest = spansWithin(profile, span => !name || span.name === name)
				.map((isNamed, span) => isNamed & ~keptSpans[span]);
			return ["spans", [during(range, rest), during(range)]];
		}
		return versus ? ["ranges", [during(range), during(versus)]] : ["", [during(range)]];
	}

	/**
	 * Against nothing, every function would seem to change by its whole share.
	 * @param {Compared} compares
	 * @param {Part[]} parts
	 * @returns {[Compared, Part[]]}
	 */
	unlessEmpty(compares, parts) {
		const empty = compares === "spans" || compares === "ranges" ? parts.findIndex(part => !part.tally(this.type).all) : -1;

		if (empty < 0)
			return [compares, parts];
		this.refusal = `There is nothing to compare: ${compares === "ranges" ? `the ${empty ? "second" : "first"} range has no samples`
			: empty ? "no span with samples is that slow" : "no other span has samples"}.`;
		return ["", [parts[compares === "spans" ? 1 : 0]]];
	}

	get scaledTo() {
		return this.compares === "files" ? this.profile.tables.scaledTo : "total";
	}

	/** After the menus' picks, but before the command's --focus. */
	findScale() {
		const { profile, type, scaledTo } = this, { sides, types } = profile.tables, { sources } = profile.entries;
		const unfocused = sources[2][0] < sources[3][1]
			? sources.slice(2).map(run => new Part(profile, [run], this.keptSets).tally(type)) : this.tallies;
		const [before, after] = scaledTo === "total" ? unfocused.map(({ all }) => all)
			: scaledTo === "duration" ? sides.map(side => side.duration) : [1, profile.tables.scale];

		return scaledTo && !types[type][2] && before && after ? after / before : 1;
	}

	finishSums() {
		const { value, old, width } = this.self, { scale } = this;

		for (let node = 0; old && node < old.length; node++)
			width[node] = Math.abs(value[node]) + Math.abs(old[node] *= scale);
	}

	/**
	 * Zero if it is only the rounding of the scale.
	 * @param {Amount} amount
	 */
	changeOf({ value, old }) {
		return Math.abs(value - old) > 1e-12 * Math.abs(value) ? value - old : 0;
	}

	/**
	 * A change as a multiple of what chance could do, by the rule in cli/report/diff.c.
	 * @param {Amount} amount
	 */
	significance(amount) {
		const [oldWeight, newWeight] = this.sampleWeights;
		const variance = Math.abs(amount.old) * newWeight + Math.abs(amount.value) * oldWeight * this.scale;

		return Math.abs(this.changeOf(amount)) / (this.profile.tables.sigmas * Math.sqrt(variance)) || 0;
	}
}
