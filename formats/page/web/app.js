// Shows a view, and turns clicks into changes of it.

/** In a larger profile the graph is painted first, and the table and the timeline follow. */
const NODES_DRAWN_AT_ONCE = 50000;
/** A match is zoomed to until it has this share of the width. */
const NARROWEST_MATCH = 1 / 200;
const PREFERS_DARK = matchMedia("(prefers-color-scheme: dark)");

class App {
	/**
	 * @param {Profile[]} profiles One for each event.
	 * @param {Document | null} livePage
	 */
	constructor(profiles, livePage) {
		this.profiles = profiles;
		this.view = readFragment();
		const profile = this.profile = this.profileFor(this.view);
		/** The field whose text the last change was of. */
		this.typedIn = "";
		this.isPressed = false;
		/** Why the search is no regular expression. */
		this.flaw = "";
		this.palette = new Palette(false);
		this.clock = new Clock(false);
		profile.showBlame(this.isBlamed);
		this.choice = new Choice(profile, this.view);
		/** All samples of the chosen type. */
		this.everything = this.choice.tallies[0];
		this.tree = this.buildTree();
		this.zoom = this.tree.root;
		/** @type {{node: TreeNode, ranking: Ranking} | null} */
		this.ranked = null;
		this.hasStaleLanes = false;
		/** @type {Uint8Array | null} By name: those that the search matches. */
		this.searched = null;
		/** @type {Uint8Array | null} Those highlighted: by the search, or by a row of the table. */
		this.picked = null;
		this.graph = new Graph(this);
		this.table = new Table(this);
		this.heat = new HeatMap(this);
		this.timeline = new Timeline(this);
		this.spans = new SpanList(this);
		this.source = new SourceView(this);
		this.live = new Live(this, livePage);
		this.listen();
		this.show(this.view, null);
		if (!this.picked)
			this.graph.reveal(this.zoom.depth);
	}

	/** @param {View} view */
	profileFor(view) {
		return this.profiles.find(({ event }) => event?.name === view.event) ?? this.profiles[0];
	}

	get isLarge() {
		return this.profile.stacks.count > NODES_DRAWN_AT_ONCE;
	}

	get isBlamed() {
		return this.view.blame ? this.view.blame === "on" : Boolean(this.profile.tables.isBlamed);
	}

	buildTree() {
		return new Tree(this.choice, Boolean(this.view.callers), this.profile.texts.indexOf(this.view.focus));
	}

	/**
	 * Shows other samples.
	 * @param {Profile[]} profiles
	 * @param {View} view
	 */
	replace(profiles, view) {
		this.profiles = profiles;
		this.view = view;
		const profile = this.profile = this.profileFor(view);
		profile.showBlame(this.isBlamed);
		this.choice = new Choice(profile, this.view);
		this.tree = this.buildTree();
		this.show(this.view, null);
	}

	/** @param {TreeNode} node */
	nameOf(node) {
		return node.name ? this.profile.texts[node.name] : this.choice.opened?.name || this.view.thread || "all";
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
		if (name)
			this.change({ focus: this.profile.texts[name], zoom: "", mark: "" });
	}

	/** @param {boolean} backwards */
	goToMatch(backwards) {
		const { graph, picked, zoom } = this;
		const match = picked && this.tree.nextMatch(graph.cursor ?? zoom, picked, backwards);

		graph.scroller.focus();
		if (!match)
			return;
		const path = match.path(), shows = (/** @type {TreeNode} */ node) => match.width >= node.width * NARROWEST_MATCH;
		if (!zoom.path().includes(match) && !(path.includes(zoom) && shows(zoom)))
			this.zoomTo(path.find(shows) ?? match);
		graph.moveTo(match);
	}

	/**
	 * @param {TimeRange} range
	 * @param {boolean} isSecond It also is if the Compare button is down.
	 */
	chooseRange(range, isSecond) {
		this.change(this.choice.range && (isSecond || this.view.versus === "next")
			? { versus: range.join("-"), rest: "" } : { range: range.join("-"), versus: "" });
	}

	/**
	 * The time that the heat map and the lanes cover, if that is not all.
	 */
	get window() {
		return parseRange(this.view.window) ?? (this.choice.opened && timeOfSpan(this.choice.opened));
	}

	/** @param {Partial<View>} changes */
	change(changes) {
		const view = { ...this.view, ...changes };

		if (fragmentOf(view) === fragmentOf(this.view))
			return;
		// Typing is not worth a step of history for each letter.
		const typedIn = /** @type {const} */ (["search", "slower"]).find(key => view[key] && view[key] !== this.view[key]);
		const isStep = !typedIn || typedIn !== this.typedIn;

		this.typedIn = typedIn ?? "";
		this.show(view, this.view);
		this.live.remember(view, isStep);
	}

	/** After Back or Forward, or an edit of the address. */
	showAddress() {
		const view = readFragment();

		this.typedIn = "";
		if (!this.live.goToAddress() && fragmentOf(view) !== fragmentOf(this.view))
			this.show(view, this.view);
	}

	/**
	 * @param {View} view
	 * @param {View | null} before Null if the profile is new.
	 */
	show(view, before) {
		if (this.profileFor(view) !== this.profile) {
			this.replace(this.profiles, view);
			return;
		}
		const differs = (/** @type {(keyof View)[]} */ ...keys) => keys.some(key => view[key] !== before?.[key]);
		const filtered = differs("type", "thread", "label", "span", "slower", "open", "blame");
		const chosen = filtered || differs("range", "versus", "rest"), reshaped = chosen || differs("callers", "focus");
		const searched = differs("search", "case", "mark");

		this.view = view;
		this.palette = new Palette(view.theme ? view.theme === "dark" : PREFERS_DARK.matches);
		this.clock = new Clock(view.zone === "local");
		if (differs("blame") && before)
			this.profile.showBlame(this.isBlamed);
		if (chosen && before)
			this.choice = new Choice(this.profile, view);
		if (reshaped && before)
			this.tree = this.buildTree();
		if (!before)
			this.spans.survey();
		if (differs("type", "blame")) {
			this.everything = new Part(this.profile, this.profile.entries.sources.slice(0, 2)).tally(this.choice.type);
			drawMenus(this);
		}
		if (searched)
			this.pick();
		this.zoom = this.findZoom();
		drawHeader(this);
		drawEmpty(this);
		if (filtered)
			this.timeline.chooseLanes();
		this.drawControls();
		if (filtered || searched || differs("window", "timeline"))
			this.heat.measure();
		this.heat.draw();
		if (chosen || differs("window", "zone", "timeline")) {
			this.spans.draw();
			this.hasStaleLanes = true;
		}
		this.drawGraph(Boolean(before) && (reshaped || differs("zoom")), searched && !(view.follow && !before));
		this.drawTheRestSoon();
		this.live.overview?.draw();
		this.live.follow();
	}

	/**
	 * @param {boolean} hasMoved
	 * @param {boolean} hasSearched
	 */
	drawGraph(hasMoved, hasSearched) {
		const { graph } = this, matchDepth = this.drawMatched();

		graph.point(null, 0, 0);
		graph.prepare();
		if (hasMoved)
			graph.reveal(this.zoom.depth);
		if (matchDepth && hasSearched)
			graph.reveal(matchDepth);
		graph.draw();
	}

	drawTimeline() {
		if (this.heat.grid && !byId("timeline").hidden)
			this.timeline.draw(this.heat.grid.rangeOf(0, this.heat.grid.count - 1), this.heat.width);
		this.hasStaleLanes = false;
	}

	ranking() {
		if (this.ranked?.node !== this.zoom)
			this.ranked = { node: this.zoom, ranking: new Ranking(this.tree, this.zoom) };
		return this.ranked.ranking;
	}

	drawTheRestSoon() {
		const { view } = this;
		const draw = () => {
			if (this.hasStaleLanes)
				this.drawTimeline();
			drawFooter(this, this.ranking());
			if (view.table)
				this.table.draw(this.ranking());
			this.source.draw();
			byId("table").ariaBusy = "false";
		};

		byId("table").ariaBusy = "true";
		if (this.isLarge)
			requestAnimationFrame(() => setTimeout(() => this.view === view && draw()));
		else
			draw();
	}

	pick() {
		const { search, mark } = this.view;
		const where = (/** @type {(name: string) => boolean} */ test) =>
			Uint8Array.from(this.profile.texts, text => Number(text !== "" && test(text)));
		const { matches, flaw } = matcherFor(search, Boolean(this.view.case));

		this.flaw = flaw;
		this.searched = search ? where(matches) : null;
		this.picked = mark ? where(text => text === mark) : this.searched;
	}

	/** Returns the depth at which most matches in view are, or 0. */
	drawMatched() {
		const { tree, zoom, picked, choice } = this;
		const found = picked && tree.search(zoom, picked);
		const told = picked && zoom.parent ? tree.search(tree.root, picked) : found;
		const ofView = !found?.width ? ", none in view" : choice.isDiff || zoom.width >= choice.whole * (1 - 1e-9) ? ""
			: `, ${formatShare(found.value, zoom.width)} of view`;

		byId("matched").textContent = !told ? "" : !told.width ? this.explainNoMatch()
			: `${describeShare(choice, told)} of all${ofView}`;
		return found?.depth ?? 0;
	}

	explainNoMatch() {
		return this.flaw && !this.searched?.includes(1)
			? `No name holds this, and it is not a regular expression: ${this.flaw}` : "No match";
	}

	drawControls() {
		const { view, choice, palette, clock, profile } = this, versus = choice.range && parseRange(view.versus);
		const pressed = {
			"callees": !view.callers, "callers": view.callers, "toggle-case": view.case, "toggle-table": view.table,
			"toggle-theme": palette.dark, "toggle-timeline": view.timeline, "toggle-zone": view.zone,
			"follow": view.follow, "compare": view.versus, "magnify": view.window, "rest": view.rest && choice.keptSpans,
			"toggle-blame": this.isBlamed,
		};
		const shown = {
			unfocus: view.focus, unmark: view.mark, unzoom: this.zoom.parent, unopen: view.open, table: view.table,
			time: profile.extent, unrange: choice.range, compare: choice.range, magnify: choice.range || view.window,
			hint: !choice.range, timeline: view.timeline && this.timeline.lanes.length,
			"toggle-blame": profile.blamedNodes, "toggle-source": this.source.excerpts.size,
		};
		const values = {
			type: profile.tables.types[choice.type][0],
			thread: view.thread, label: view.label, search: view.search, span: view.span, slower: view.slower,
		};
		const texts = {
			unfocus: `× Focus: ${splitName(view.focus)[0]}`, unmark: `× ${splitName(view.mark)[0]}`,
			unopen: `× Span: ${choice.opened?.name ?? "not in this profile"}`,
			unrange: choice.range ? `× ${clock.range(choice.range)}` : "",
			compare: versus ? `× against ${clock.range(versus)}` : view.versus ? "Drag the second range" : "Compare",
		};

		if (!this.live.page) {
			controlById("event").replaceChildren(...this.profiles.map(each =>
				new Option(each.event?.name, each.event?.name, false, each === profile)));
			byId("event").hidden = this.profiles.length < 2;
		}
		document.documentElement.classList.toggle("dark", palette.dark);
		Object.entries(pressed).forEach(([id, on]) => byId(id).ariaPressed = String(Boolean(on)));
		Object.entries(shown).forEach(([id, on]) => byId(id).hidden = !on);
		Object.entries(values).forEach(([id, value]) => setControl(id, value));
		Object.entries(texts).forEach(([id, text]) => byId(id).textContent = text);
	}

	listen() {
		const toggle = (/** @type {keyof View} */ key, on = "1") =>
			() => this.change({ [key]: this.view[key] ? "" : on });
		const clicks = {
			"callees": () => this.view.callers && this.change({ callers: "", zoom: "" }),
			"callers": () => this.view.callers || this.change({ callers: "1", zoom: "" }),
			"unfocus": () => this.change({ focus: "", zoom: "" }),
			"unmark": toggle("mark"), "unzoom": toggle("zoom"), "unopen": toggle("open"),
			"unrange": () => this.change({ range: "", versus: "" }),
			"compare": toggle("versus", "next"), "follow": toggle("follow"),
			"magnify": () => this.change({ window: this.view.window ? "" : this.view.range }),
			"rest": () => this.spans.toggleComparison(),
			"toggle-case": toggle("case"), "toggle-table": toggle("table"), "toggle-timeline": toggle("timeline"),
			"toggle-zone": toggle("zone", "local"),
			"toggle-blame": () => this.change({ blame: this.isBlamed ? "off" : "on" }),
			"toggle-theme": () => this.change({ theme: this.palette.dark ? "light" : "dark" }),
			"toggle-help": () => /** @type {HTMLDialogElement} */ (byId("help")).showModal(),
			"toggle-download": () => offerDownload(this),
			"toggle-source": () => this.source.open(this.profile.texts.indexOf(this.view.mark || this.nameOf(this.zoom))),
		};

		Object.entries(clicks).forEach(([id, act]) => byId(id).addEventListener("click", act));
		for (const id of ["type", "thread", "label"])
			onPick(id, value => this.change({ [id]: value }));
		onPick("span", span => this.change({ span, open: "" }));
		if (!this.live.page)
			onPick("event", event => this.change({ ...NO_EVENT_CHOICES, event }));
		byId("slower").addEventListener("input", () => this.change({ slower: controlById("slower").value, open: "" }));
		byId("search").addEventListener("input", () => this.change({ search: controlById("search").value, mark: "" }));
		byId("download").querySelectorAll("button").forEach(button =>
			button.addEventListener("click", () => button.value && download(this, button.value)));
		addEventListener("popstate", () => this.showAddress());
		for (const type of ["pointerdown", "pointerup", "pointercancel", "contextmenu", "blur"])
			addEventListener(type, ({ target }) => this.isPressed = type === "pointerdown" && target instanceof HTMLCanvasElement);
		byId("rows").addEventListener("focusin", () => this.graph.point(null, 0, 0));
		PREFERS_DARK.addEventListener("change", () => this.show(this.view, this.view));
		addEventListener("keydown", event => {
			const act = actionFor(this, event);
			if (act && !event.ctrlKey && !event.metaKey && !event.altKey) {
				event.preventDefault();
				act();
			}
		});
	}
}

Profile.loadAll(document).then(profiles => new App(profiles, Live.keepPage())).catch(error => {
	byId("header").textContent = `This profile cannot be shown: ${error}`;
	throw error;
});
