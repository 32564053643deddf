// Turns keys into what clicks do.

/** @typedef {(() => unknown) | undefined} Action */

/**
 * @param {string} key
 * @param {Element} item Of a list that fillList filled.
 * @returns {Action}
 */
function listAction(key, item) {
	const items = /** @type {HTMLElement[]} */ ([...item.parentElement?.children ?? []]);
	const index = items.findIndex(other => other === item);
	const steps = { ArrowUp: -1, ArrowDown: 1, PageUp: -10, PageDown: 10, Home: -Infinity, End: Infinity };

	if (key === "Enter" || key === " ")
		return () => items[index].click();
	return key in steps ? () => items[clamp(index + Reflect.get(steps, key), items.length)].focus() : undefined;
}

/**
 * @param {HeatMap | Overview} chart
 * @param {KeyboardEvent} event
 * @returns {Action}
 */
function chartAction(chart, { key, shiftKey }) {
	if (/^(Arrow|Page|Home|End)/.test(key))
		return () => chart.move(key, shiftKey);
	return { Enter: () => chart.choose(false), c: () => chart.choose(true) }[key];
}

/**
 * Undoes the narrowest choice.
 * @param {App} app
 */
function undo(app) {
	const { view, zoom } = app;
	/** @type {[unknown, Partial<View>][]} */
	const steps = [
		[view.search || view.mark, { search: "", mark: "" }], [zoom.parent, { zoom: "" }],
		[view.focus, { focus: "", zoom: "" }], [view.rest || view.versus, { rest: "", versus: "" }],
		[view.open, { open: "" }], [view.range, { range: "" }], [view.window, { window: "" }],
	];

	if (!document.activeElement?.closest("#time") || document.activeElement.matches("input"))
		app.graph.scroller.focus();
	app.change(steps.find(([isChosen]) => isChosen)?.[1] ?? {});
}

/**
 * @param {App} app
 * @param {KeyboardEvent} event
 * @returns {Action}
 */
function actionFor(app, event) {
	const { key, target } = event, { view, graph, zoom } = app, { cursor } = graph;
	const within = (/** @type {string} */ selector) => target instanceof Element ? target.closest(selector) : null;
	const click = (/** @type {string} */ id) => () => byId(id).hidden || byId(id).click();
	const enter = (/** @type {string} */ id) => () =>
		/** @type {HTMLElement | null} */ (byId(id).querySelector("[tabindex='0']"))?.focus();
	const item = within("#rows > tr, [role=option]");
	const chart = within("#heat") ? app.heat : within("#overview-chart") && app.live.overview;
	const local = item ? listAction(key, item) : chart ? chartAction(chart, event) : undefined;
	const pointedAt = () => cursor?.name || app.table.focused() || zoom.name;

	if (within("select, dialog"))
		return undefined;
	if (within("input"))
		return key === "Escape" ? () => undo(app)
			: key === "Enter" && within("#search") ? () => app.goToMatch(event.shiftKey) : undefined;
	if (local || item && key.startsWith("Arrow"))
		return local;
	if (key.startsWith("Arrow"))
		return within("aside") ? enter("rows") : () => {
			graph.scroller.focus();
			graph.move(key);
		};
	return {
		"Enter": cursor && !within("button") ? () => app.zoomTo(cursor) : undefined,
		"Backspace": () => app.zoomTo(zoom.parent ?? zoom),
		"Escape": () => undo(app),
		"/": () => {
			byId("search").focus();
			/** @type {HTMLInputElement} */ (byId("search")).select();
		},
		"n": () => app.goToMatch(false),
		"N": () => app.goToMatch(true),
		"f": () => app.focusOn(pointedAt()),
		"u": () => app.source.open(pointedAt()),
		"o": () => byId("overview-chart").focus(),
		"g": () => graph.scroller.focus(),
		"h": () => byId("heat").focus(),
		"r": enter("rows"),
		"s": enter("span-list"),
		"z": click("magnify"),
		"i": click(view.callers ? "callees" : "callers"),
		"b": click("toggle-blame"),
		"l": click("toggle-timeline"),
		"t": click("toggle-table"),
		"d": click("toggle-theme"),
		"?": click("toggle-help"),
	}[key];
}
