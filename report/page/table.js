// Self and total values by function, for the samples in the zoomed frame.

const ROWS_AT_A_TIME = 100;

class Table {
	/** @param {App} app */
	constructor(app) {
		this.app = app;
		this.limit = ROWS_AT_A_TIME;
		/** @type {Map<number, HTMLElement>} By name. */
		this.rows = new Map();
		/** The values that get a full bar, in the self and the total column. */
		this.fullBars = [0, 0];

		for (const column of ["name", "self", "total"])
			byId(`sort-${column}`).addEventListener("click", () =>
				app.change({ sort: app.view.sort === column ? `-${column}` : column }));
		byId("more").addEventListener("click", () => {
			this.limit *= 4;
			this.draw();
		});
		if (app.profile.isDiff) {
			byId("table").className = "diff";
			byId("sort-self").children[0].prepend("Δ ");
			byId("sort-total").children[0].prepend("Δ ");
		}
	}

	/** @param {number} name */
	hover(name) {
		this.rows.forEach((row, rowName) => row.classList.toggle("hovered", rowName === name));
	}

	/**
	 * The names that the search leaves, in the chosen order.
	 * @param {Ranking} ranking
	 */
	sortedNames({ self, total }) {
		const { profile, view, searched } = this.app;
		const reversed = view.sort.startsWith("-"), column = view.sort.slice(Number(reversed));
		const [first, second] = (column === "total" ? [total, self] : [self, total])
			.map(({ value, old }) => value.map((now, name) => Math.abs(now - old[name])));
		const names = [...profile.texts.keys()]
			.filter(name => (total.value[name] || total.old[name]) && (searched?.[name] ?? true))
			.sort((a, b) => (column === "name" ? 0 : first[b] - first[a] || second[b] - second[a]) ||
				profile.ranks[a] - profile.ranks[b]);

		for (const heading of ["name", "self", "total"])
			byId(`sort-${heading}`).ariaSort = heading !== column ? null
				: reversed === (column === "name") ? "descending" : "ascending";
		return reversed ? names.reverse() : names;
	}

	draw() {
		const ranking = this.app.tree.rankingOf(this.app.zoom), names = this.sortedNames(ranking);
		const [focused] = [...this.rows].find(([, row]) => row === document.activeElement) ?? [0];

		this.fullBars = [ranking.self, ranking.total].map(({ value, old }) =>
			names.reduce((most, name) => Math.max(most, Math.abs(value[name] - old[name])), 0));
		this.rows = new Map(names.slice(0, this.limit).map(name => [name, this.row(ranking, name)]));
		byId("rows").replaceChildren();
		this.rows.forEach(row => byId("rows").append(row));
		this.rows.get(focused)?.focus();
		byId("more").hidden = names.length <= this.limit;
		byId("more").textContent = `${formatValue(names.length - this.limit, "")} more`;
	}

	/**
	 * @param {Ranking} ranking
	 * @param {number} name
	 */
	row(ranking, name) {
		const { app } = this, text = app.profile.texts[name], [short, scope] = splitName(text);
		const [self, total] = [ranking.self, ranking.total]
			.map(({ value, old }) => ({ value: value[name], old: old[name] }));
		const colour = app.palette.ofNode(app.tree, { ...total, name, kind: ranking.kinds[name] });
		const focus = element("button", "", "Focus");
		const label = element("div", "", swatch(colour), short, element("span", "faint", scope));
		const row = element("tr", app.view.mark === text ? "marked" : "",
			element("td", "", label, focus), this.cell(self, this.fullBars[0]),
			this.cell(total, this.fullBars[1]));

		row.title = text;
		row.tabIndex = 0;
		focus.title = "Join every call of this function";
		row.addEventListener("click", event => event.target === focus ? app.focusOn(name)
			: app.change({ mark: app.view.mark === text ? "" : text }));
		row.addEventListener("keydown", event => {
			if (event.key === "Enter" && event.target === row)
				row.click();
		});
		return row;
	}

	/**
	 * @param {Amount} amount
	 * @param {number} fullBar
	 */
	cell(amount, fullBar) {
		const { tree, profile } = this.app, value = amount.value - amount.old;
		const texts = [formatValue(value, tree.unit), formatShare(value, tree.whole)];
		const [size, share] = profile.isDiff ? texts.map(text => signed(value, text)) : texts;
		const cell = element("td", "", element("span", "faint", size),
			element("span", `share ${profile.isDiff ? changeClass(tree, amount) : ""}`, share));

		cell.style.setProperty("--bar", `${92 * Math.abs(value) / (fullBar || 1)}%`);
		return cell;
	}
}
