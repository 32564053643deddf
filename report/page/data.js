// Reads what report/html.c wrote.
//
// #samples is base64 of gzip of varints. For each sample: its label set, a zigzag value for each
// type, its depth, and its frames from the root. A diff has the old profile's samples first.

/** @typedef {[key: string, value: string][]} LabelSet */

/**
 * @typedef {object} Side One profile.
 * @property {string} title
 * @property {number} samples
 * @property {number} time Nanoseconds since the epoch, or 0.
 * @property {number} duration
 * @property {string[]} comments
 * @property {{scale: number, sampleWeight: number}[]} types
 * @property {LabelSet[]} labelSets
 */

/**
 * @typedef {object} Tables The JSON in #tables.
 * @property {[name: string, unit: string][]} types
 * @property {number} mainType
 * @property {Side[]} sides One, or the old and the new.
 * @property {string} scaledTo
 * @property {number} sigmas
 * @property {number} stackFrames In all samples together.
 * @property {string[]} texts
 * @property {number[]} frames Four numbers each: name, file, line, kind.
 */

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

class Profile {
	/**
	 * @param {Tables} tables
	 * @param {Uint8Array} bytes
	 */
	constructor(tables, bytes) {
		const column = (/** @type {number} */ at) => Int32Array.from(
			{ length: tables.frames.length / 4 }, (_, frame) => tables.frames[4 * frame + at]);

		this.tables = tables;
		this.texts = tables.texts;
		this.isDiff = tables.sides.length === 2;
		this.count = tables.sides.reduce((sum, side) => sum + side.samples, 0);
		/** Samples before this one are of the old profile. */
		this.firstNew = this.isDiff ? tables.sides[0].samples : 0;
		this.labelSets = tables.sides.flatMap(side => side.labelSets);

		// By frame.
		this.names = column(0);
		this.files = column(1);
		this.lines = column(2);
		this.kinds = column(3);

		// By sample. Old values are already scaled.
		this.labels = new Uint32Array(this.count);
		this.values = tables.types.map(() => new Float64Array(this.count));
		this.starts = new Uint32Array(this.count + 1);
		this.stacks = new (this.names.length <= 2 ** 16 ? Uint16Array : Uint32Array)(tables.stackFrames);
		this.decode(bytes);

		/** Each text's place in alphabetical order. */
		this.ranks = new Uint32Array(this.texts.length);
		[...this.texts.keys()].sort((a, b) => this.texts[a] < this.texts[b] ? -1 : 1)
			.forEach((text, rank) => this.ranks[text] = rank);
	}

	static async load() {
		const packed = fromBase64(byId("samples").textContent ?? "");
		// @ts-ignore: TypeScript 4 does not know DecompressionStream.
		const gunzip = new DecompressionStream("gzip");
		const bytes = await new Response(new Response(packed).body?.pipeThrough(gunzip)).arrayBuffer();
		return new Profile(JSON.parse(byId("tables").textContent ?? ""), new Uint8Array(bytes));
	}

	/** @param {Uint8Array} bytes */
	decode(bytes) {
		const { stacks } = this;
		let at = 0, used = 0, sample = 0, firstLabelSet = 0;
		// Not with shifts, which would stop at 32 bits.
		const next = () => {
			let value = 0, place = 1;
			for (; bytes[at] >= 128; place *= 128)
				value += (bytes[at++] - 128) * place;
			return value + bytes[at++] * place;
		};

		for (const side of this.tables.sides) {
			for (const end = sample + side.samples; sample < end; sample++) {
				this.labels[sample] = firstLabelSet + next();
				for (let type = 0; type < side.types.length; type++) {
					const zigzag = next();
					const value = zigzag % 2 ? -(zigzag + 1) / 2 : zigzag / 2;
					this.values[type][sample] = value * side.types[type].scale;
				}
				for (const stop = used + next(); used < stop; used++) {
					// Nearly all of the data: frames fit in 32 bits.
					let byte = bytes[at++], frame = byte & 127;
					for (let shift = 7; byte > 127; shift += 7)
						frame |= ((byte = bytes[at++]) & 127) << shift;
					stacks[used] = frame;
				}
				this.starts[sample + 1] = used;
			}
			firstLabelSet += side.labelSets.length;
		}
	}

	/**
	 * The magnitude of each side's samples that hold a frame whose name is picked, or of them all.
	 * @param {number} type
	 * @param {RegExp} [names]
	 */
	sums(type, names) {
		const picked = names && Uint8Array.from(this.names, name => Number(names.test(this.texts[name])));
		const sums = this.tables.sides.map(() => 0);
		const { stacks, starts } = this;

		if (picked && !picked.includes(1))
			return sums;
		for (let sample = 0; sample < this.count; sample++) {
			let at = starts[sample];
			const end = starts[sample + 1];
			while (picked && at < end && !picked[stacks[at]])
				at++;
			if (at < end)
				sums[sample < this.firstNew ? 0 : sums.length - 1] += Math.abs(this.values[type][sample]);
		}
		return sums;
	}

	/**
	 * For each label key, the magnitude of each of its values.
	 * @param {number} type
	 */
	labelSums(type) {
		const bySet = new Float64Array(this.labelSets.length);
		/** @type {Map<string, Map<string, number>>} */
		const sums = new Map();

		this.values[type].forEach((value, sample) => bySet[this.labels[sample]] += Math.abs(value));
		this.labelSets.forEach((labels, set) => {
			for (const [key, value] of labels) {
				const values = sums.get(key) ?? new Map();
				addTo(values, value, bySet[set]);
				sums.set(key, values);
			}
		});
		return sums;
	}
}
