// What surrounds the graph: the header, the menus, the legend and the tooltip.

const MOST_MENU_ENTRIES = 300, MOST_TOOLTIP_LINES = 4;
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
	const title = sides.length > 1 ? sides.map(side => side.title).join(" → ")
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
 * @param {Profile} profile
 * @param {number} type
 */
function drawHeader(profile, type) {
	const { sides, types, scaledTo } = profile.tables, [name, unit] = types[type];
	const totals = profile.sums(type);
	const losses = Object.entries({ broken: /^\[broken/, lost: /^\[lost]$/, unsampled: /^\[unsampled]$/ })
		.map(([what, names]) => ({ what, sums: profile.sums(type, names) }));

	const lines = sides.map((side, index) => {
		const { scale } = side.types[type], time = new Date(side.time / 1e6).toISOString();
		const facts = [fact(profile.isDiff ? ["Old: ", "New: "][index] : "",
			formatValue(totals[index] / scale, unit), ` ${name}`)];

		if (types[0][0] === "samples" && type)
			facts.push(fact("", formatValue(profile.sums(0)[index] / side.types[0].scale, ""), " samples"));
		if (side.duration)
			facts.push(fact("over ", formatValue(side.duration, "nanoseconds"), ""));
		if (side.time)
			facts.push(fact("from ", `${time.slice(0, 10)} ${time.slice(11, 19)} UTC`, ""));
		for (const { what, sums } of losses)
			if (sums[index] || what !== "unsampled")
				facts.push(fact("", formatShare(sums[index], totals[index]), ` ${what}`,
					sums[index] > 0.02 * totals[index] ? "worse" : ""));
		if (commentOf(side, "filter"))
			facts.push(fact("only ", commentOf(side, "filter") ?? "", ""));
		if (scale !== 1)
			facts.push(fact("multiplied by ", String(Number(scale.toPrecision(4))), ` to the same ${scaledTo}`));
		return element("div", "facts", ...facts);
	});
	byId("header").replaceChildren(titleRow(sides, name), ...lines);
}

/**
 * The name that the threads of a pool share: worker-* for worker-12.
 * @param {string} thread
 */
function poolOf(thread) {
	return thread.replace(/\d+/g, "*");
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

/**
 * @param {Profile} profile
 * @param {number} type
 */
function drawMenus(profile, type) {
	const sums = profile.labelSums(type), whole = profile.sums(type).reduce((a, b) => a + b);
	const threads = sums.get("thread") ?? new Map();
	const pools = new Map(), poolSizes = new Map(), labels = new Map();

	threads.forEach((sum, thread) => {
		addTo(pools, poolOf(thread), sum);
		addTo(poolSizes, poolOf(thread), 1);
	});
	fillMenu("thread", "All threads",
		new Map([...[...pools].filter(([pool]) => poolSizes.get(pool) > 1), ...threads]), whole);
	sums.delete("thread");
	sums.forEach((values, key) => values.forEach((sum, value) => labels.set(`${key}=${value}`, sum)));
	fillMenu("label", "All labels", labels, whole);
	controlById("type").replaceChildren(...profile.tables.types.map(([name]) => new Option(name, name)));
	byId("type").hidden = profile.tables.types.length < 2;
}

/**
 * How much of the whole something is; in a diff, before and after.
 * @param {Tree} tree
 * @param {Amount} amount
 */
function describeShare(tree, { value, old }) {
	return `${tree.profile.isDiff ? `${formatShare(old, tree.whole)} → ` : ""}${formatShare(value, tree.whole)}`;
}

/** @param {App} app */
function drawFooter({ tree, zoom, palette, profile }) {
	const { selfByKind, kinds } = tree.rankingOf(zoom);
	/** @type {[number, string][]} */
	const changes = [[-1, "Gone"], [-0.3, "Less"], [0, "Same, or within noise"], [0.3, "More"], [1, "New"]];
	const entries = profile.isDiff
		? [...changes.map(([change, text]) => element("span", "", swatch(palette.ofChange(change)), text)),
			element("span", "", "Width is old and new together")]
		: KINDS.flatMap(({ name }, kind) => selfByKind[kind] || kind && kinds.includes(kind)
			? element("span", "", swatch(palette.ofKind(kind)),
				`${name} ${formatShare(selfByKind[kind], zoom.width)}`) : []);

	byId("legend").replaceChildren(...entries);
	byId("legend").title = profile.isDiff ? "" : "Frame kinds, with their share of the self value in view";
	byId("status").textContent =
		`In view: ${formatValue(zoom.value, tree.unit)}, ${describeShare(tree, zoom)} of all`;
}

/**
 * @param {Tree} tree
 * @param {Amount} amount
 */
function changeClass(tree, amount) {
	return tree.significance(amount) <= 1 ? "noise" : amount.value > amount.old ? "worse" : "better";
}

/**
 * @param {App} app
 * @param {Amount} amount
 */
function describeAmount({ tree, zoom }, amount) {
	const { value, old } = amount, change = value - old;
	const share = `${describeShare(tree, amount)} of all`;

	if (!tree.profile.isDiff)
		return [`${formatValue(value, tree.unit)} · ${share}`,
			zoom.width < tree.whole && value <= zoom.value ? ` · ${formatShare(value, zoom.width)} of view` : ""];
	const verdict = !value ? "gone" : !old ? "new" : signed(change, formatShare(change, old));
	const noise = tree.significance(amount) <= 1 ? ", within noise" : "";
	return [`${formatValue(old, tree.unit)} → ${formatValue(value, tree.unit)} · ${share}`,
		change ? element("b", changeClass(tree, amount), ` ${verdict}${noise}`) : ""];
}

/**
 * The largest parts of a whole, with their shares if there are several.
 * @param {Map<string, number>} sums
 * @param {number} whole
 */
function describeParts(sums, whole) {
	return largestFirst(sums).slice(0, MOST_TOOLTIP_LINES)
		.map(([text, sum]) => sums.size > 1 ? `${text} (${formatShare(sum, whole)})` : text);
}

/**
 * @param {App} app
 * @param {TreeNode | null} node
 */
function fillTooltip(app, node) {
	byId("tooltip").hidden = !node;
	if (!node)
		return;

	const { texts, files, lines, kinds } = app.profile, { self, frames } = app.tree.details(node);
	const byKind = new Map(), bySource = new Map(), list = element("dl", "");
	const add = (/** @type {string} */ term, /** @type {(string | Node)[]} */ ...parts) =>
		list.append(element("dt", "", term), element("dd", "", ...parts));

	frames.forEach((width, frame) => {
		if (kinds[frame])
			addTo(byKind, KINDS[kinds[frame]].name, width);
		if (files[frame])
			addTo(bySource, `${texts[files[frame]]}${lines[frame] > 0 ? `:${lines[frame]}` : ""}`, width);
	});
	add("Total", ...describeAmount(app, node));
	if (self.width)
		add("Self", ...describeAmount(app, self));
	if (byKind.size)
		add("Kind", describeParts(byKind, node.width).join(", "));
	if (bySource.size)
		add("Source", describeParts(bySource, node.width).join("\n"));
	byId("tooltip").replaceChildren(element("h2", "", app.nameOf(node).slice(0, 2000)), list);
}

/**
 * Beside a point, and inside the window.
 * @param {number} x
 * @param {number} y
 */
function placeTooltip(x, y) {
	const { style, offsetWidth, offsetHeight } = byId("tooltip"), gap = 16;

	style.left = `${Math.max(0, Math.min(x + gap, innerWidth - offsetWidth - gap))}px`;
	style.top = `${y + gap + offsetHeight < innerHeight ? y + gap : Math.max(0, y - gap - offsetHeight)}px`;
}
