// What the page tells of the frame under the cursor.

const MOST_TOOLTIP_LINES = 4;

/**
 * @param {App} app
 * @param {Amount} amount
 */
function describeAmount({ choice, zoom }, amount) {
	const { value, old } = amount, change = choice.changeOf(amount);
	const share = `${describeShare(choice, amount)} of all`;

	if (!choice.isDiff)
		return [`${formatValue(value, choice.unit)} · ${share}`,
			zoom.width < choice.whole && value <= zoom.value ? ` · ${formatShare(value, zoom.width)} of view` : ""];
	const verdict = !value ? "gone" : !old ? "new" : signed(change, formatShare(change, old));
	const noise = choice.significance(amount) <= 1 ? ", within noise" : "";
	return [`${formatValue(old, choice.unit)} → ${formatValue(value, choice.unit)} · ${share}`,
		change ? element("b", changeClass(choice, amount), ` ${verdict}${noise}`) : ""];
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
