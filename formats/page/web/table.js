// Self and total values by function, for the samples in the zoomed frame.

/** Laying rows out takes time, so a large profile starts with little more than a screenful. */
const FIRST_ROWS = 100, FIRST_ROWS_IF_LARGE = 45;

class Table {
	/** @param {App} app */
	constructor(app) {
		this.app = app;
		this.limit = app.isLarge ? FIRST_ROWS_IF_LARGE : FIRST_ROWS;
		/** @type {Map<number, HTMLElement>} By name. */
		this.rows = new Map();
		/** The values that get a full bar, in the self and the total column. */
		this.fullBars = [0, 0];

		for (const column of ["name", "self", "total"])
			byId(`sort-${column}`).addEventListener("click", () =>
				app.change({ sort: app.view.sort === column ? `-${column}` : column }));
		byId("more").addEventListener("click", () => {
			this.limit *= 4;
			this.draw(app.ranking());
		});
	}

	/** @param {number} name */
	hover(name) {
		this.rows.forEach((row, rowName) => row.classList.toggle("hovered", rowName === name));
	}

	/** The name whose row has the keyboard's focus, or 0. */
	focused() {
		return [...this.rows].find(([, row]) => row.contains(document.activeElement))?.[0] ?? 0;
	}

	/**
	 * By name: 1 where a comparison shows no more than chance could do.
	 * @param {Ranking} ranking
	 * @param {number[]} names
	 */
	findNoise(ranking, names) {
		const { choice } = this.app, noise = new Uint8Array(ranking.kinds.length);

		for (const name of choice.isDiff ? names : [])
			noise[name] = Number(ranking.amountsOf(name).every(amount => choice.significance(amount) <= 1));
		return noise;
	}

	/**
	 * In the chosen order. Changes that stand out come before the noise, as in `sigwalk diff`.
	 * @param {Ranking} ranking
	 * @param {number[]} names
	 * @param {Uint8Array} noise
	 */
	sort({ self, total }, names, noise) {
		const { profile: { ranks }, view, choice } = this.app;
		const reversed = view.sort.startsWith("-"), column = view.sort.slice(Number(reversed)), sign = reversed ? -1 : 1;
		const [first, second] = (column === "total" ? [total, self] : [self, total]).map(({ value, old }) =>
			value.map((now, name) => Math.abs(choice.changeOf({ value: now, old: old[name] }))));

		for (const heading of ["name", "self", "total"])
			byId(`sort-${heading}`).ariaSort = heading !== column ? null
				: reversed === (column === "name") ? "descending" : "ascending";
		names.sort((a, b) => column === "name" ? sign * (ranks[a] - ranks[b])
			: noise[a] - noise[b] || sign * (first[b] - first[a] || second[b] - second[a] || ranks[a] - ranks[b]));
	}

	/** @param {Ranking} ranking */
	draw(ranking) {
		const { profile, searched, choice, view } = this.app, { total } = ranking;
		const names = [...profile.texts.keys()]
			.filter(name => (total.value[name] || total.old[name]) && (searched?.[name] ?? true));
		const noise = this.findNoise(ranking, names);

		this.sort(ranking, names, noise);
		this.fullBars = [ranking.self, total].map(({ value, old }) =>
			names.reduce((most, name) => Math.max(most, Math.abs(value[name] - old[name])), 0));
		this.rows = new Map(names.slice(0, this.limit).map(name => [name, this.row(ranking, name)]));
		if (!view.sort.endsWith("name"))
			this.rows.get(names.find(name => noise[name]) ?? 0)?.classList.add("first-noise");
		fillList(byId("rows"), [...this.rows].map(([name, row]) => [profile.texts[name], row]));
		byId("table").className = choice.isDiff ? "diff" : "";
		byId("sort-name").children[0].textContent = profile.kinds.includes(CLASS_KIND) ? "Class or method" : "Function";
		byId("more").hidden = names.length <= this.limit;
		byId("more").textContent = `${formatValue(names.length - this.limit, "")} more`;
	}

	/**
	 * @param {Ranking} ranking
	 * @param {number} name
	 */
	row(ranking, name) {
		const { app } = this, text = app.profile.texts[name], [short, scope] = splitName(text);
		const [self, total] = ranking.amountsOf(name);
		const colour = app.palette.ofNode(app.choice, { ...total, name, kind: ranking.kinds[name] });
		const fate = !app.choice.isDiff || total.value && total.old ? [] : [total.value
			? element("span", "fate worse", "new") : element("span", "fate better", "gone")];
		const focus = element("button", "", "Focus");
		const source = app.source.excerpts.has(text) ? [element("button", "", "Source")] : [];
		const label = element("div", "", swatch(colour), ...fate, short, element("span", "faint", scope));
		const row = element("tr", app.view.mark === text ? "marked" : "",
			element("td", "", label, element("span", "actions", ...source, focus)), this.cell(self, this.fullBars[0]),
			this.cell(total, this.fullBars[1]));

		row.title = text;
		focus.title = "Join every call of this function (f)";
		[focus, ...source].forEach(button => button.tabIndex = -1);
		row.addEventListener("click", event => event.target === focus ? app.focusOn(name)
			: event.target === source[0] ? app.source.open(name)
			: app.change({ mark: app.view.mark === text ? "" : text }));
		return row;
	}

	/**
	 * @param {Amount} amount
	 * @param {number} fullBar
	 */
	cell(amount, fullBar) {
		const { choice } = this.app, value = choice.changeOf(amount);
		const texts = [formatValue(value, choice.unit), formatShare(value, choice.whole)];
		const [size, share] = choice.isDiff ? texts.map(text => signed(value, text)) : texts;
		const cell = element("td", "", element("span", "faint", size),
			element("span", `share ${choice.isDiff ? changeClass(choice, amount) : ""}`, share));

		cell.style.setProperty("--bar", `${92 * Math.abs(value) / (fullBar || 1)}%`);
		return cell;
	}
}
