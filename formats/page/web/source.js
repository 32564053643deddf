// The source of a hot function, with the cost of the samples in view beside each line.

/**
 * @typedef {object} Excerpt As cli/report/excerpts.c writes it.
 * @property {string} name
 * @property {string} file
 * @property {number} first The number of its first line.
 * @property {string[]} lines
 */

class SourceView {
	/** @param {App} app */
	constructor(app) {
		this.app = app;
		this.dialog = /** @type {HTMLDialogElement} */ (byId("source"));
		/** @type {Map<string, Excerpt[]>} By name, the hottest first. Static functions may share one. */
		this.excerpts = new Map();
		this.read(document);
		this.dialog.addEventListener("close", () => this.dialog.open || app.change({ source: "" }));
		onPick("source-function", source => app.change({ source }));
	}

	/** @param {Document} page */
	read(page) {
		this.excerpts.clear();
		for (const excerpt of /** @type {Excerpt[]} */ (JSON.parse(page.getElementById("excerpts")?.textContent ?? "[]")))
			this.excerpts.set(excerpt.name, [...this.excerpts.get(excerpt.name) ?? [], excerpt]);
	}

	/** Those in view that have their source, by self value and then by total. */
	names() {
		const { self, total } = this.app.ranking(), { texts } = this.app.profile;

		return [...texts.keys()].filter(name => this.excerpts.has(texts[name]) && total.value[name])
			.sort((a, b) => self.value[b] - self.value[a] || total.value[a] - total.value[b]).map(name => texts[name]);
	}

	/** @param {number} name If that has no source, the hottest function that has. */
	open(name) {
		const text = this.app.profile.texts[name];

		this.app.change({ source: this.excerpts.has(text) ? text : this.names()[0] ?? [...this.excerpts.keys()][0] ?? "" });
	}

	/**
	 * By line: self and total. A line that is in a stack twice counts once.
	 * @param {Excerpt} excerpt
	 */
	costsOf(excerpt) {
		const { profile: { texts, files, lines, stacks }, tree, zoom, choice } = this.app;
		const name = texts.indexOf(excerpt.name), { ending, total } = tree.sumsIn(zoom);
		/** @type {Map<number, {self: number, total: number, coveredTo: number}>} */
		const costs = new Map();

		for (let node = 1; node < stacks.count; node++) {
			const frame = stacks.frames[node];
			if (stacks.names[node] !== name || texts[files[frame]] !== excerpt.file)
				continue;

			const cost = costs.get(lines[frame]) ?? { self: 0, total: 0, coveredTo: 0 };
			cost.self += ending.width[node] ? choice.self.value[node] : 0;
			if (node >= cost.coveredTo) {
				cost.total += total.value[node];
				cost.coveredTo = stacks.ends[node];
			}
			costs.set(lines[frame], cost);
		}
		return costs;
	}

	/** @param {Excerpt} excerpt */
	rowsOf(excerpt) {
		const { unit, whole } = this.app.choice, costs = this.costsOf(excerpt);
		const most = Math.max(...[...costs.values()].map(cost => cost.total), 1);
		const cell = (value = 0) => element("td", "", ...value ? [element("span", "faint", formatValue(value, unit)),
			element("span", "share", formatShare(value, whole))] : []);
		const row = (/** @type {number} */ line, /** @type {string} */ text) => {
			const cost = costs.get(line), made = element("tr", cost?.total === most ? "hottest" : "", cell(cost?.self),
				cell(cost?.total), element("td", "faint", line ? String(line) : ""), element("td", "code", text));
			made.style.setProperty("--bar", `${100 * (cost?.total ?? 0) / most}%`);
			return made;
		};

		return [row(-1, excerpt.file), ...excerpt.lines.map((text, index) => row(excerpt.first + index, text)),
			...costs.get(0)?.total ? [row(0, "(line unknown)")] : []];
	}

	draw() {
		const { dialog, app: { view } } = this, excerpts = this.excerpts.get(view.source);

		if (!excerpts) {
			dialog.close();
			return;
		}
		const isNew = !dialog.open || controlById("source-function").dataset.shown !== view.source;
		controlById("source-function").replaceChildren(...this.names().map(name => new Option(name, name)));
		controlById("source-function").dataset.shown = view.source;
		setControl("source-function", view.source);
		byId("source-lines").replaceChildren(...excerpts.flatMap(excerpt => {
			const [heading, ...rows] = this.rowsOf(excerpt);
			heading.className = "file";
			heading.children[2].textContent = "";
			return [heading, ...rows];
		}));
		if (!dialog.open)
			dialog.showModal();
		if (isNew)
			dialog.querySelector(".hottest")?.scrollIntoView({ block: "nearest" });
	}
}
