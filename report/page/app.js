// Keeps the view in the URL fragment, and turns clicks and keys into changes of it.

const DEFAULT_VIEW = {
	type: "", thread: "", label: "", callers: "", focus: "",
	zoom: "", search: "", mark: "", sort: "self", table: "1", theme: "",
};
/** @typedef {typeof DEFAULT_VIEW} View */

/** With more in view, the graph is painted first and the table follows. */
const SAMPLES_RANKED_AT_ONCE = 5000;
const PREFERS_DARK = matchMedia("(prefers-color-scheme: dark)");

/** @returns {View} */
function readFragment() {
	return { ...DEFAULT_VIEW, ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))) };
}

/** @param {View} view */
function fragmentOf(view) {
	const changed = Object.entries(view)
		.filter(([key, value]) => value !== DEFAULT_VIEW[/** @type {keyof View} */ (key)]);
	return `#${new URLSearchParams(changed)}`;
}

/**
 * By the rule of report/filter.c, and blind to letter case unless the query has capitals.
 * @param {string} query
 * @returns {(name: string) => boolean}
 */
function matcherFor(query) {
	const heedsCase = /(?<!\\)[A-Z]/.test(query);
	const holds = (/** @type {string} */ name) => (heedsCase ? name : name.toLowerCase()).includes(query);

	try {
		const regex = new RegExp(query, heedsCase ? "" : "i");
		return /^\[[^\]]*]$/.test(query) ? holds : name => holds(name) || regex.test(name);
	} catch {
		return holds;
	}
}

class App {
	/** @param {Profile} profile */
	constructor(profile) {
		this.profile = profile;
		this.view = readFragment();
		this.palette = new Palette(false);
		this.tree = this.buildTree();
		this.zoom = this.tree.root;
		/** @type {Uint8Array | null} By name: those that the search matches. */
		this.searched = null;
		/** @type {Uint8Array | null} Those highlighted: by the search, or by a row of the table. */
		this.picked = null;
		this.graph = new Graph(this);
		this.table = new Table(this);
		this.listen();
		this.show(this.view, null);
	}

	buildTree() {
		const { profile, view } = this, { types, mainType } = profile.tables;
		const type = types.findIndex(([name]) => name === view.type);
		const kept = profile.labelSets.map(labels =>
			(!view.thread || labels.some(([key, value]) =>
				key === "thread" && (value === view.thread || poolOf(value) === view.thread))) &&
			(!view.label || labels.some(([key, value]) => `${key}=${value}` === view.label)));

		return new Tree(profile, type < 0 ? mainType : type, Boolean(view.callers),
			profile.texts.indexOf(view.focus), kept);
	}

	/** @param {TreeNode} node */
	nameOf(node) {
		return node.name ? this.profile.texts[node.name] : this.view.thread || "all";
	}

	/**
	 * A step of a zoom's path in the fragment. It goes by name, so it holds in a later profile too.
	 * @param {TreeNode} node
	 */
	stepOf(node) {
		return hashText(this.nameOf(node)).toString(36);
	}

	/** Follows the zoom's path as far as the tree has it. */
	findZoom() {
		let node = this.tree.root;
		for (const step of this.view.zoom.split(".")) {
			const child = step && this.tree.childrenOf(node).find(next => this.stepOf(next) === step);
			if (!child)
				break;
			node = child;
		}
		return node;
	}

	/** @param {TreeNode} node */
	zoomTo(node) {
		this.change({ zoom: node.path().slice(1).map(step => this.stepOf(step)).join(".") });
	}

	/** @param {number} name */
	focusOn(name) {
		this.change({ focus: this.profile.texts[name], zoom: "", mark: "" });
	}

	/** @param {Partial<View>} changes */
	change(changes) {
		const view = { ...this.view, ...changes };

		if (fragmentOf(view) === fragmentOf(this.view))
			return;
		// Typing is not worth a step of history for each letter.
		const typing = view.search && this.view.search && view.search !== this.view.search;
		this.show(view, this.view);
		history[typing ? "replaceState" : "pushState"](null, "", fragmentOf(view));
	}

	/**
	 * @param {View} view
	 * @param {View | null} before
	 */
	show(view, before) {
		const differs = (/** @type {(keyof View)[]} */ ...keys) => keys.some(key => view[key] !== before?.[key]);
		const reshaped = differs("type", "thread", "label", "callers", "focus");

		this.view = view;
		this.palette = new Palette(view.theme ? view.theme === "dark" : PREFERS_DARK.matches);
		if (reshaped && before)
			this.tree = this.buildTree();
		if (differs("type")) {
			drawHeader(this.profile, this.tree.type);
			drawMenus(this.profile, this.tree.type);
		}
		if (differs("search", "mark"))
			this.pick();
		this.zoom = this.findZoom();
		const matchDepth = this.drawMatched();
		this.drawControls();
		this.graph.point(null, 0, 0);
		this.graph.prepare();
		if (reshaped || differs("zoom"))
			this.graph.reveal(this.zoom.depth);
		if (matchDepth && differs("search", "mark"))
			this.graph.reveal(matchDepth);
		this.graph.draw();
		if (this.zoom.end - this.zoom.begin <= SAMPLES_RANKED_AT_ONCE)
			this.drawRanking();
		else
			this.drawRankingAfterPaint();
	}

	drawRankingAfterPaint() {
		const { view } = this;

		byId("table").ariaBusy = "true";
		requestAnimationFrame(() => setTimeout(() => this.view === view && this.drawRanking()));
	}

	drawRanking() {
		drawFooter(this);
		if (this.view.table)
			this.table.draw();
		byId("table").ariaBusy = "false";
	}

	pick() {
		const { search, mark } = this.view;
		const where = (/** @type {(name: string) => boolean} */ test) =>
			Uint8Array.from(this.profile.texts, text => Number(text !== "" && test(text)));

		this.searched = search ? where(matcherFor(search)) : null;
		this.picked = mark ? where(text => text === mark) : this.searched;
	}

	/** Returns the depth at which most matches are, or 0. */
	drawMatched() {
		const { tree, zoom, picked } = this, found = picked && tree.search(zoom, picked);
		const ofView = found && !this.profile.isDiff && zoom.width < tree.whole
			? `, ${formatShare(found.value, zoom.width)} of view` : "";

		byId("matched").textContent = !found ? "" : !found.width ? "No match"
			: `${describeShare(tree, found)} of all${ofView}`;
		return found?.depth ?? 0;
	}

	drawControls() {
		const { view, tree, palette } = this;
		const pressed = {
			"callees": !view.callers, "callers": view.callers,
			"toggle-table": view.table, "toggle-theme": palette.dark,
		};
		const shown = {
			unfocus: view.focus, unmark: view.mark, unzoom: this.zoom.parent,
			table: view.table, empty: !tree.root.width,
		};
		const values = {
			type: this.profile.tables.types[tree.type][0],
			thread: view.thread, label: view.label, search: view.search,
		};

		document.documentElement.classList.toggle("dark", palette.dark);
		Object.entries(pressed).forEach(([id, on]) => byId(id).ariaPressed = String(Boolean(on)));
		Object.entries(shown).forEach(([id, on]) => byId(id).hidden = !on);
		Object.entries(values).forEach(([id, value]) => controlById(id).value = value);
		byId("unfocus").textContent = `× Focus: ${splitName(view.focus)[0]}`;
		byId("unmark").textContent = `× ${splitName(view.mark)[0]}`;
	}

	listen() {
		const clicks = {
			"callees": () => this.view.callers && this.change({ callers: "", zoom: "" }),
			"callers": () => this.view.callers || this.change({ callers: "1", zoom: "" }),
			"unfocus": () => this.change({ focus: "", zoom: "" }),
			"unmark": () => this.change({ mark: "" }),
			"unzoom": () => this.change({ zoom: "" }),
			"toggle-table": () => this.change({ table: this.view.table ? "" : "1" }),
			"toggle-theme": () => this.change({ theme: this.palette.dark ? "light" : "dark" }),
			"toggle-help": () => /** @type {HTMLDialogElement} */ (byId("help")).showModal(),
		};

		Object.entries(clicks).forEach(([id, act]) => byId(id).addEventListener("click", act));
		for (const id of ["type", "thread", "label"])
			byId(id).addEventListener("change", () => this.change({ [id]: controlById(id).value }));
		byId("search").addEventListener("input", () =>
			this.change({ search: controlById("search").value, mark: "" }));
		addEventListener("hashchange", () => this.show(readFragment(), this.view));
		PREFERS_DARK.addEventListener("change", () => this.show(this.view, this.view));
		addEventListener("keydown", event => {
			const act = this.actionFor(event);
			if (act && !event.ctrlKey && !event.metaKey && !event.altKey) {
				event.preventDefault();
				act();
			}
		});
	}

	/**
	 * @param {KeyboardEvent} event
	 * @returns {(() => void) | undefined}
	 */
	actionFor({ key, target }) {
		const { view, graph, zoom } = this, { cursor } = graph;
		const within = (/** @type {string} */ selector) => target instanceof Element && target.closest(selector);
		const click = (/** @type {string} */ id) => () => byId(id).click();
		const toGraph = () => graph.scroller.focus();
		const escape = () => {
			toGraph();
			this.change(view.search || view.mark ? { search: "", mark: "" }
				: zoom.parent ? { zoom: "" } : { focus: "", zoom: "" });
		};

		if (within("select, dialog"))
			return undefined;
		if (within("input"))
			return { Escape: escape, Enter: toGraph }[key];
		if (key.startsWith("Arrow"))
			return within("aside") ? undefined : () => {
				toGraph();
				graph.move(key);
			};
		return {
			"Enter": cursor && !within("button, tr") ? () => this.zoomTo(cursor) : undefined,
			"Backspace": () => this.zoomTo(zoom.parent ?? zoom),
			"Escape": escape,
			"/": () => byId("search").focus(),
			"f": () => cursor && this.focusOn(cursor.name),
			"i": click(view.callers ? "callees" : "callers"),
			"t": click("toggle-table"),
			"d": click("toggle-theme"),
			"?": click("toggle-help"),
		}[key];
	}
}

Profile.load().then(profile => new App(profile)).catch(error => {
	byId("header").textContent = `This profile cannot be shown: ${error}`;
	throw error;
});
