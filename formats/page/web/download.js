// Saves the samples in view as pprof or folded stacks. Of a comparison, that is the new side.

/** @param {string} byte */
function literal(byte) {
	return `\\x${byte.charCodeAt(0).toString(16).padStart(2, "0")}`;
}

class ProtobufWriter {
	constructor() {
		/** @type {number[]} */
		this.bytes = [];
	}

	/** @param {number} value */
	varint(value) {
		if (value < 0)
			for (let rest = BigInt.asUintN(64, BigInt(value)); rest; rest >>= 7n)
				this.bytes.push(Number(rest & 127n) | (rest > 127n ? 128 : 0));
		for (; value >= 128; value = Math.floor(value / 128))
			this.bytes.push(value % 128 + 128);
		if (value >= 0)
			this.bytes.push(value);
		return this;
	}

	/**
	 * @param {number} number
	 * @param {number | ProtobufWriter | Uint8Array} value
	 */
	field(number, value) {
		if (typeof value === "number")
			return this.varint(8 * number).varint(value);
		const bytes = value instanceof ProtobufWriter ? value.bytes : value;
		this.varint(8 * number + 2).varint(bytes.length);
		for (const byte of bytes)
			this.bytes.push(byte);
		return this;
	}

	/**
	 * With its fields numbered from 1.
	 * @param {...(number | ProtobufWriter)} values
	 */
	static message(...values) {
		const message = new ProtobufWriter();
		values.forEach((value, index) => message.field(index + 1, value));
		return message;
	}

	/** @param {number[]} values */
	static packed(values) {
		return values.reduce((writer, value) => writer.varint(value), new ProtobufWriter());
	}
}

/** The stand-in mapping for each of KINDS, as pprof/profile.c has them. */
const KIND_MAPPINGS = ["[unknown code]", "[java interpreted]", "[java compiled]", "[inlined]", "[java native]",
	"[jvm stub]", "[native code]", "[kernel.kallsyms]", "[marker]"];

/**
 * One for each stack and set of labels. Frames start from the leaf.
 * @param {App} app
 */
function samplesInView({ profile, choice, tree, zoom }) {
	const { nodes, labels, weights, values } = profile.entries, { parents, frames } = profile.stacks;
	const part = choice.parts[choice.parts.length - 1], leaves = tree.leavesIn(zoom);
	/** @type {Map<number, {frames: number[], labels: LabelSet, values: number[]}>} */
	const samples = new Map();

	for (const [begin, end] of part.runs) {
		for (let entry = begin; entry < end; entry++) {
			if (!part.keeps(entry) || !leaves[nodes[entry]])
				continue;
			const key = nodes[entry] * profile.labelSets.length + labels[entry];
			const sample = samples.get(key) ??
				{ frames: [], labels: profile.labelSets[labels[entry]], values: values.map(() => 0) };
			for (let node = sample.frames.length ? 0 : nodes[entry]; node; node = parents[node])
				sample.frames.push(frames[node]);
			values.forEach((ofType, type) => sample.values[type] += ofType[weights[entry]]);
			samples.set(key, sample);
		}
	}
	return [...samples.values()];
}

/**
 * What folded weights count. This and wholeUnits follow formats/folded/write.c.
 * @param {App} app
 * @param {{values: number[]}[]} samples
 * @param {number[]} sums Of the lines.
 */
function unitOfWeight({ profile: { tables: { types, sides } }, choice: { type } }, samples, sums) {
	const { period, periodType: [name, unit] } = sides[sides.length - 1];
	const magnitude = (/** @type {number} */ of) => samples.reduce((sum, { values }) => sum + Math.abs(values[of]), 0);

	if (types[type][0] !== name || types[type][1] !== unit || unit !== "nanoseconds" || period <= 0)
		return 1;
	return types[0][0] === "samples" && Math.abs((magnitude(type) / magnitude(0) || period) - period) < period / 2 ||
		sums.every(sum => sum % period === 0) ? period : 1;
}

/**
 * Rounds each that is not whole, smallest first, but never to none. What is left over goes to the next.
 * @param {number[]} sums
 * @param {number} unit
 */
function wholeUnits(sums, unit) {
	const rounded = sums.map(sum => sum / unit);
	let leftOver = 0;

	for (const line of [...sums.keys()].filter(line => sums[line] % unit).sort((a, b) => sums[a] - sums[b])) {
		const sum = sums[line], owed = leftOver + sum % unit;
		const units = Math.trunc(sum / unit) + Number(2 * owed >= unit) - Number(2 * owed < -unit);

		rounded[line] = Math.sign(units) === Math.sign(sum) ? units : Math.sign(sum);
		leftOver += sum - rounded[line] * unit;
	}
	return rounded;
}

/** @param {App} app */
function asFolded(app) {
	const { profile: { texts, names }, choice: { type } } = app, samples = samplesInView(app);
	const escaped = texts.map(text => text.replaceAll(";", ":").replace(/[\0-\x1f\x7f]/g, literal)
		.replace(/[\x80-\x9f]/g, control => literal(control).replace("x", "u00")));
	/** @type {Map<string, number>} */
	const lines = new Map();

	for (const { frames, values } of samples)
		addTo(lines, frames.map(frame => escaped[names[frame]]).reverse().join(";"), values[type]);

	const sums = [...lines.values()], weights = wholeUnits(sums, unitOfWeight(app, samples, sums));
	return new Blob([...lines.keys()].flatMap((stack, line) => weights[line] ? `${stack} ${weights[line]}\n` : []));
}

/** @param {App} app */
function asPprof(app) {
	const { profile, choice, view } = app, { texts, names, files, lines, kinds, tables: { types, sides } } = profile;
	const { message, packed } = ProtobufWriter, out = new ProtobufWriter(), strings = new Map([["", 0]]);
	const string = (/** @type {string} */ text) => strings.get(text) ?? strings.set(text, strings.size).size - 1;
	const side = sides[sides.length - 1], samples = samplesInView(app);
	const range = choice.compares === "ranges" ? parseRange(view.versus) : choice.range;

	types.forEach(([name, unit]) => out.field(1, message(string(name), string(unit))));
	for (const { frames, labels, values } of samples)
		out.field(2, labels.reduce((sample, [key, value]) => sample.field(3, message(string(key), string(value))),
			message(packed(frames), packed(values))));
	KIND_MAPPINGS.forEach((name, kind) => out.field(3, message(kind + 1, 0, 0, 0, string(name), 0, 1)));
	for (const frame of new Set(samples.flatMap(sample => sample.frames))) {
		out.field(4, message(frame, kinds[frame] === CLASS_KIND ? 0 : kinds[frame] + 1, 0, message(frame, lines[frame])));
		out.field(5, message(frame, string(texts[names[frame]]), 0, string(texts[files[frame]])));
	}
	out.field(9, range ? range[0] * 1e6 : side.time).field(10, range ? (range[1] - range[0]) * 1e6 : side.duration);
	out.field(11, message(...side.periodType.map(string))).field(12, side.period);
	side.comments.filter(comment => !/^(times|spans): /.test(comment)).forEach(comment => out.field(13, string(comment)));
	out.field(14, string(types[choice.type][0]));
	strings.forEach((_, text) => out.field(6, new TextEncoder().encode(text)));
	// @ts-ignore: TypeScript 4 does not know CompressionStream.
	return new Response(new Response(new Uint8Array(out.bytes)).body?.pipeThrough(new CompressionStream("gzip"))).blob();
}

/** @param {App} app */
function offerDownload({ view, zoom, choice }) {
	const isEmpty = !(choice.isDiff ? zoom.value : zoom.width);

	byId("download-note").textContent = isEmpty ? "There are no samples in view."
		: view.search || view.mark ? "A search only highlights, so the samples that do not match are saved too." : "";
	for (const ending of ["pb.gz", "folded"])
		/** @type {HTMLButtonElement} */ (document.querySelector(`#download [value="${ending}"]`)).disabled = isEmpty;
	/** @type {HTMLDialogElement} */ (byId("download")).showModal();
}

/**
 * @param {App} app
 * @param {string} ending
 */
async function download(app, ending) {
	const { profile: { event, tables: { sides } } } = app, time = sides[sides.length - 1].time / 1e6;
	const blob = ending === "html" ? app.live.snapshot() : ending === "folded" ? asFolded(app) : await asPprof(app);
	const stamp = time ? `-${new Date(time).toISOString().replace(/[-:]|\.\d+/g, "")}` : "";
	const link = Object.assign(document.createElement("a"),
		{ href: URL.createObjectURL(blob), download: `${event?.name ?? "profile"}${stamp}.${ending}` });

	link.click();
	setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}
