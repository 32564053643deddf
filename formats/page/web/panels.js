// What surrounds the graph: the header, the menus and the legend.

const MOST_MENU_ENTRIES = 300;
/** Comments worth a place beside the title. Its tooltip has them all. */
const HEADER_COMMENTS = ["jvm", "host", "pid", "engine"];

/** @param {string} colour */
function swatch(colour) {
	const made = element("span", "swatch");
	made.style.background = colour;
	return made;
}

/**
 * @param {Side} side
 * @param {string} key
 */
function commentOf(side, key) {
	return side.comments.find(comment => comment.startsWith(`${key}: `))?.slice(key.length + 2);
}

/**
 * @param {string} before
 * @param {string} value
 * @param {string} after
 */
function fact(before, value, after, className = "") {
	return element("span", className, before, element("b", "", value), after);
}

/**
 * Names the browser's tab too.
 * @param {Side[]} sides
 * @param {string} typeName
 */
function titleRow(sides, typeName) {
	const subject = commentOf(sides[0], "command") || commentOf(sides[0], "service");
	const title = sides.length > 1 ? [...new Set(sides.map(side => side.title))].join(" → ")
		: subject || sides[0].title || "Profile";
	const notes = sides.length > 1 ? [subject] : HEADER_COMMENTS.map(key =>
		commentOf(sides[0], key) && `${key}: ${commentOf(sides[0], key)}`);
	const row = element("div", "title", element("h1", "", title),
		element("span", "faint", notes.filter(Boolean).join(" · ")));

	row.title = sides.flatMap(side => side.comments).join("\n");
	document.title = `${title} · ${typeName} · sigwalk`;
	return row;
}

/**
 * @param {Choice} choice
 * @param {ReturnType<Part["tally"]>} tally
 * @param {string} label
 * @param {HTMLElement[]} when
 */
function tallyFacts({ profile: { tables: { types } }, type, unit }, tally, label, when) {
	const losses = Object.entries({ broken: MARKS.broken, lost: MARKS.lost, unsampled: MARKS.unsampled })
		.map(([what, mark]) => ({ what, sum: tally.marked(mark) }))
		.filter(({ what, sum }) => sum || what !== "unsampled");

	return [fact(label, formatValue(tally.all, unit), ` ${types[type][0]}`),
		...types[0][0] === "samples" && type ? [fact("", formatValue(tally.samples, ""), " samples")] : [], ...when,
		...losses.map(({ what, sum }) =>
			fact("", formatShare(sum, tally.all), ` ${what}`, sum > 0.02 * tally.all ? "worse" : ""))];
}

/**
 * @param {Side} side
 * @param {Clock} clock
 */
function sideFacts(side, clock) {
	const filter = commentOf(side, "filter");

	return [side.duration && fact("over ", formatValue(side.duration, "nanoseconds"), ""),
		side.time && fact("from ", clock.moment(side.time / 1e6, 0, 19), ""),
		filter && fact("only ", filter, "")].flatMap(made => made || []);
}

/**
 * What was given up to keep the page within its size.
 * @param {App} app
 */
function sizeNotice({ profile: { tables: { lost, step, limit } }, everything }) {
	const given = [
		lost.frames && `the smallest frames, in ${formatShare(everything.marked(MARKS.folded), everything.all)} of ` +
			"the whole, are folded into [small frames], so their totals read low",
		lost.callerLines && "callers have no line numbers",
		step > 1 && `times are rounded to ${formatValue(step, "milliseconds")}`,
		lost.threads ? "threads are joined into pools" : lost.labels && "the rarest threads and labels are not named",
	].filter(Boolean);

	return given.length
		? [element("div", "notice", `To keep this page quick and under ${limit / 1e6} MB, ${given.join("; ")}.`)] : [];
}

/** @param {App} app */
function drawHeader(app) {
	const { profile, choice, clock } = app, { sides, types } = profile.tables;
	const labels = choice.compares === "spans" ? ["The rest: ", choice.opened ? "This span: " : "Slow spans: "]
		: choice.compares === "ranges" ? ["First range: ", "Second range: "] : ["Old: ", "New: "];
	const lines = choice.compares === "files" ? [] : [tallyFacts(choice, app.everything, "", sideFacts(sides[0], clock))];

	for (const [index, tally] of choice.isDiff ? choice.tallies.entries() : []) {
		const facts = tallyFacts(choice, tally, labels[index],
			choice.compares === "files" ? sideFacts(sides[index], clock) : []);
		if (!index && choice.scale !== 1)
			facts.push(fact("multiplied by ", String(Number(choice.scale.toPrecision(4))),
				` to the same ${choice.scaledTo}`));
		lines.push(facts);
	}
	byId("header").replaceChildren(titleRow(sides, types[choice.type][0]),
		...lines.map(facts => element("div", "facts", ...facts)), ...choice.refusal ? [element("div", "notice", choice.refusal)] : [], ...sizeNotice(app),
		...profile.tables.deadlocks.map(cycle => element("div", "notice", element("b", "", "Deadlock: "), cycle)));
}

/**
 * Why a profile has nothing of a sample type, if that can be told.
 * @param {Choice} choice
 */
function whyNoSamples({ profile: { event, tables: { sides, types } }, type }) {
	const has = (/** @type {string} */ key) => sides.some(side => commentOf(side, key));

	if (event?.needsJvm && has("pid") && !has("jvm"))
		return `The ${event.name} event needs a JVM, and this process has none.`;
	if (event?.name === "lock")
		return "No wait for a lock was recorded. With lock-threshold, shorter waits are taken only by chance.";
	if (!event || !has("pid"))
		return "";
	if (types[type][2])
		return has("garbage") ? "No sampled object has survived a garbage collection."
			: "No garbage collection has run yet, so nothing is known to be in use.";
	return event.name.endsWith("alloc") ? "Too little was allocated for a sample to be taken."
		: "No thread ran for as long as the time between samples.";
}

/** @param {App} app */
function drawEmpty({ tree, choice, everything, view }) {
	const picks = Object.entries({
		"thread": view.thread, "label": view.label, "range": choice.range, "span": choice.keptSpans, "focus": view.focus,
	}).flatMap(([what, isPicked]) => isPicked ? what : []);

	byId("nothing").hidden = tree.root.width > 0;
	byId("empty").textContent = choice.profile.tables.server === "view at first" ? ""
		: !everything.all && whyNoSamples(choice) || "There are no samples to show.";
	byId("advice").textContent = everything.all && picks.length ? `None has the chosen ${picks.join(" and ")}.` : "";
}

/**
 * @param {string} id
 * @param {string} everything
 * @param {Map<string, number>} sums
 * @param {number} whole
 */
function fillMenu(id, everything, sums, whole) {
	controlById(id).replaceChildren(new Option(everything, ""), ...largestFirst(sums)
		.slice(0, MOST_MENU_ENTRIES)
		.map(([text, sum]) => new Option(`${text} (${formatShare(sum, whole)})`, text)));
	byId(id).hidden = sums.size === 0;
}

/** @param {App} app */
function drawMenus({ profile, choice, everything: { all: whole } }) {
	const sums = profile.labelSums(choice.type);
	const threads = sums.get("thread") ?? new Map();
	const pools = new Map(), poolSizes = new Map(), labels = new Map();

	threads.forEach((sum, thread) => {
		addTo(pools, poolOf(thread), sum);
		addTo(poolSizes, poolOf(thread), 1);
	});
	fillMenu("thread", "All threads",
		new Map([...threads, ...[...pools].filter(([pool]) => poolSizes.get(pool) > 1)]), whole);
	sums.delete("thread");
	sums.forEach((values, key) => values.forEach((sum, value) => labels.set(`${key}=${value}`, sum)));
	fillMenu("label", "All labels", labels, whole);
	controlById("type").replaceChildren(...profile.tables.types.map(([name]) => new Option(name, name)));
	byId("type").hidden = profile.tables.types.length < 2;
}

/**
 * How much of the whole something is; in a comparison, before and after.
 * @param {Choice} choice
 * @param {Amount} amount
 */
function describeShare({ isDiff, whole }, { value, old }) {
	return `${isDiff ? `${formatShare(old, whole)} → ` : ""}${formatShare(value, whole)}`;
}

/**
 * @param {App} app
 * @param {Ranking} ranking
 */
function drawFooter({ choice, zoom, palette }, { selfByKind, kinds }) {
	/** @type {[number, string][]} */
	const changes = [[-1, "Gone"], [-0.3, "Less"], [0, "Same, or within noise"], [0.3, "More"], [1, "New"]];
	const shown = [...KINDS.keys()].filter(kind => selfByKind[kind] || kind && kinds.includes(kind));
	const entries = choice.isDiff
		? [...changes.map(([change, text]) => element("span", "", swatch(palette.ofChange(change)), text)),
			element("span", "", "Width is old and new together")]
		: (shown.some(Boolean) ? shown : []).map(kind => element("span", "", swatch(palette.ofKind(kind)),
			KINDS[kind].name, kind === CLASS_KIND ? "" : ` ${formatShare(selfByKind[kind], zoom.width)}`));

	byId("legend").replaceChildren(...entries);
	byId("legend").title = choice.isDiff ? "" : "Frame kinds, with their share of the self value in view";
	byId("status").textContent = `In view: ${formatValue(zoom.value, choice.unit)}, ${describeShare(choice, zoom)} of ` +
		(choice.isDiff ? "all" : [choice.isOfThread && "the thread", choice.range && "the range"].filter(Boolean).join(" in ") || "all");
}

/**
 * @param {Choice} choice
 * @param {Amount} amount
 */
function changeClass(choice, amount) {
	return choice.significance(amount) <= 1 ? "noise" : amount.value > amount.old ? "worse" : "better";
}
