// On a page of `sigwalk view`: all processes over all time. What is chosen here, the server loads.

const OVERVIEW_HEIGHT = 56, FIRST_RANGE_MS = 600000, MOST_OVERVIEW_COLOURS = 20;

/**
 * @typedef {object} Survey As cli/report/overview.c writes it.
 * @property {number} from
 * @property {number} to
 * @property {number} step
 * @property {number} files
 * @property {number} pending Files that the server has yet to read.
 * @property {string} unit
 * @property {{labels: LabelSet, first: number, values: number[]}[]} lanes One for each process, from its first step.
 */

/** @typedef {{text: string, rules: string[], lanes: Survey["lanes"]}} Group The rules are as --label takes them. */

/** @param {[string, string]} label */
function ruleFor([key, value]) {
	return `${key}=${value.replace(/[\\^$.|?*+()[\]{}]/g, "\\$&")}`;
}

class Overview {
	/** @param {Live} live */
	constructor(live) {
		this.live = live;
		this.canvas = /** @type {HTMLCanvasElement} */ (byId("overview-chart"));
		/** @type {Survey} */
		this.survey = { from: 0, to: 0, step: 1, files: 0, pending: 0, unit: "", lanes: [] };
		/** @type {Map<string, Group[]>} By key: the labels in which the processes differ. */
		this.groups = new Map();
		/** Times. The anchor is the other end of a drag. */
		this.cursor = 0;
		this.anchor = 0;
		this.listen();
	}

	get steps() {
		return Math.max(Math.ceil((this.survey.to - this.survey.from) / this.survey.step), 1);
	}

	listen() {
		const { canvas } = this, stepAt = (/** @type {PointerEvent} */ event) =>
			Math.floor((event.clientX - canvas.getBoundingClientRect().left) / canvas.clientWidth * this.steps);

		canvas.addEventListener("pointerdown", event => {
			if (event.button !== 0)
				return;
			canvas.setPointerCapture(event.pointerId);
			this.moveTo(stepAt(event), false);
		});
		canvas.addEventListener("pointermove", event => this.moveTo(stepAt(event), canvas.hasPointerCapture(event.pointerId)));
		canvas.addEventListener("pointerup", event => canvas.hasPointerCapture(event.pointerId) && this.choose(event.shiftKey));
		for (const leaving of ["pointerleave", "blur"])
			canvas.addEventListener(leaving, () => {
				this.anchor = 0;
				this.draw();
			});
		new ResizeObserver(() => this.draw()).observe(byId("overview"));
		onPick("only", () => this.pickLabels());
		onPick("against", () => this.pickLabels());
		onPick("colours", () => this.draw());
		byId("uncompare").addEventListener("click", () => this.ask(this.rangeOf(""), this.picked("only"), null, undefined));
	}

	/** @param {Survey} survey */
	use(survey) {
		/** @type {Map<string, Map<string, Group>>} */
		const byKey = new Map();

		this.survey = survey;
		for (const lane of survey.lanes) {
			const own = Object.fromEntries(lane.labels), add = (/** @type {string} */ key, /** @type {string} */ text,
				/** @type {LabelSet} */ labels) => {
				const groups = byKey.get(key) ?? new Map(), rules = labels.map(ruleFor);
				const group = groups.get(rules.join()) ?? { text, rules, lanes: [] };
				group.lanes.push(lane);
				byKey.set(key, groups.set(rules.join(), group));
			};
			lane.labels.forEach(label => label[0] !== "pid" && add(label[0], label.join("="), [label]));
			if (own.pid)
				add("process", `${own.service ?? "pid"} ${own.pid}${own.host ? ` on ${own.host}` : ""}`,
					lane.labels.filter(([key]) => key === "pid" || key === "host"));
		}
		const rank = (/** @type {string} */ key) => ["service", "host", "process"].indexOf(key);
		this.groups = new Map([...byKey].sort(([a], [b]) => rank(a) - rank(b))
			.map(([key, groups]) => /** @type {[string, Group[]]} */ ([key, [...groups.values()]]))
			.filter(([, groups]) => groups.length > 1 || groups[0].lanes.length < survey.lanes.length));
		this.fillMenus();
		this.draw();
	}

	fillMenus() {
		const { query } = this.live, colours = controlById("colours").value;
		const rules = { only: [...query.getAll("label"), ...query.getAll("new-label")], against: query.getAll("old-label") };

		for (const [id, everything] of /** @type {const} */ ([["only", "All processes"], ["against", "Against: nothing"]])) {
			controlById(id).replaceChildren(new Option(everything, ""), ...[...this.groups.values()]
				.flatMap(groups => groups.slice(0, MOST_MENU_ENTRIES))
				.map(group => new Option(`${id === "against" ? "Against " : ""}${group.text}`, group.rules.join("\n"))));
			setControl(id, rules[id].join("\n"));
		}
		controlById("colours").replaceChildren(...[...this.groups.keys()].map(key =>
			new Option(`Colour by ${key}`, key, false, key === colours)));
		["only", "against", "colours"].forEach(id => byId(id).hidden = !this.groups.size);
	}

	/** @param {string} id */
	picked(id) {
		const { value } = controlById(id);

		return value ? [...this.groups.values()].flat().find(group => group.rules.join("\n") === value) ??
			{ text: value, rules: value.split("\n"), lanes: this.survey.lanes } : undefined;
	}

	/**
	 * What is loaded.
	 * @param {"" | "old-"} side
	 */
	rangeOf(side) {
		const { query } = this.live;
		return parseRange(`${query.get(`${side}from`)}-${query.get(`${side}to`)}`);
	}

	/**
	 * The last stretch of some processes' time.
	 * @param {number} length
	 * @returns {TimeRange}
	 */
	latest(length, lanes = this.survey.lanes) {
		const { from, to, step } = this.survey;
		const end = Math.min(lanes.reduce((last, { first, values }) =>
			Math.max(last, from + (first + values.length) * step), 0), to + 1);

		return [Math.max(end - length, from), end];
	}

	/**
	 * The range itself if the group ran then; else as much of the time when it last did.
	 * @param {TimeRange | null} range
	 * @param {Group | undefined} group
	 */
	rangeFor(range, group) {
		const { from, step } = this.survey;
		const ran = !range || !group || group.lanes.some(({ first, values }) =>
			from + first * step < range[1] && range[0] < from + (first + values.length) * step);

		return ran ? range : this.latest(range[1] - range[0], group.lanes);
	}

	pickLabels() {
		const only = this.picked("only"), against = this.picked("against"), range = this.rangeFor(this.rangeOf(""), only);
		const comparedTimes = !this.live.query.has("old-label") && this.rangeOf("old-");

		this.ask(range, only, against ? this.rangeFor(this.rangeOf("old-") ?? range, against) : comparedTimes || null, against);
	}

	/**
	 * @param {TimeRange | null} range
	 * @param {Group | undefined} only
	 * @param {TimeRange | null} oldRange
	 * @param {Group | undefined} against
	 * @param {Partial<View>} changes
	 */
	ask(range, only, oldRange, against, changes = {}) {
		const query = new URLSearchParams(this.live.eventQuery());

		range?.forEach((time, end) => query.set(end ? "to" : "from", String(time)));
		oldRange?.forEach((time, end) => query.set(end ? "old-to" : "old-from", String(time)));
		only?.rules.forEach(rule => query.append(against ? "new-label" : "label", rule));
		against?.rules.forEach(rule => query.append("old-label", rule));
		this.live.go(query, { ...NO_TIMES, label: "", ...changes });
	}

	/**
	 * @param {number} step
	 * @param {boolean} extending
	 */
	moveTo(step, extending) {
		const time = this.survey.from + clamp(step, this.steps) * this.survey.step;

		this.anchor = extending ? this.anchor || this.cursor || time : 0;
		this.cursor = time;
		this.draw();
	}

	/**
	 * @param {string} key
	 * @param {boolean} extending
	 */
	move(key, extending) {
		const { from, to, step } = this.survey;
		const steps = { ArrowLeft: -1, ArrowRight: 1, PageUp: -10, PageDown: 10, Home: -Infinity, End: Infinity };

		this.moveTo(Math.floor(((this.cursor || (this.rangeOf("")?.[0] ?? to)) - from) / step) + (Reflect.get(steps, key) ?? 0),
			extending);
	}

	/** @returns {TimeRange} */
	pending() {
		const { cursor } = this, anchor = this.anchor || cursor;
		return [Math.min(anchor, cursor), Math.max(anchor, cursor) + this.survey.step];
	}

	/** @param {boolean} isSecond It is then compared with what is loaded. */
	choose(isSecond) {
		const range = this.pending(), against = this.picked("against");
		const before = this.rangeOf("") ?? [this.survey.from, this.survey.to + 1];

		this.anchor = 0;
		if (this.cursor)
			this.ask(range, this.picked("only"), isSecond ? before : against ? this.rangeFor(range, against) : null, against,
				{ follow: "" });
	}

	/** By step, for each colour. */
	layers() {
		const { lanes } = this.survey, groups = this.groups.get(controlById("colours").value) ?? [];
		const named = groups.slice(0, MOST_OVERVIEW_COLOURS), taken = new Set(named.flatMap(group => group.lanes));
		const others = { text: named.length ? "Others" : "", lanes: lanes.filter(lane => !taken.has(lane)) };

		return [...named, ...others.lanes.length ? [others] : []].map((group, index) => {
			const sums = new Float64Array(this.steps + 1);
			group.lanes.forEach(({ first, values }) => values.forEach((value, at) => sums[first + at] += value));
			return { text: group.text, sums, colour: `hsl(${(215 + 137.5 * index) % 360} 60% ${index % 2 ? 62 : 50}%)` };
		});
	}

	draw() {
		const { survey: { from, step, files, pending, unit }, steps, canvas, live: { app: { clock, palette }, query } } = this;

		byId("overview").hidden = files + pending < 2;
		if (byId("overview").hidden)
			return;

		const width = byId("overview").clientWidth - 28, layers = this.layers(), tops = new Float64Array(steps);
		const context = prepareCanvas(canvas, width, OVERVIEW_HEIGHT + AXIS_HEIGHT);
		const totals = tops.map((_, at) => layers.reduce((sum, { sums }) => sum + sums[at], 0)), most = Math.max(...totals);
		const xOf = (/** @type {number} */ time) => Math.round((time - from) / step / steps * width);
		const showsCursor = this.cursor && canvas.matches(":hover, :focus-visible");

		context.fillStyle = "#8882";
		context.fillRect(0, 0, width, OVERVIEW_HEIGHT);
		for (const { sums, colour } of layers) {
			context.fillStyle = colour;
			tops.forEach((top, at) => {
				const left = xOf(from + at * step);
				tops[at] += sums[at] / most * OVERVIEW_HEIGHT;
				context.fillRect(left, OVERVIEW_HEIGHT - tops[at], Math.max(xOf(from + (at + 1) * step) - left, 1), tops[at] - top);
			});
		}
		for (const [range, colour] of /** @type {[TimeRange | null, string][]} */ ([[this.rangeOf("old-"), "#e02424"],
			[this.rangeOf(""), palette.text], [showsCursor ? this.pending() : null, "#2f6fed"]])) {
			context.strokeStyle = colour;
			context.lineWidth = 2;
			if (range)
				context.strokeRect(xOf(range[0]), 1, Math.max(xOf(range[1]) - xOf(range[0]), 1), OVERVIEW_HEIGHT - 2);
		}
		drawAxis(context, this.live.app, [from, from + steps * step], width, OVERVIEW_HEIGHT, step);

		const shown = showsCursor ? this.pending() : this.rangeOf(""), old = this.rangeOf("old-");
		byId("overview-moment").textContent = [shown ? clock.range(shown) : "Drag a range, and with Shift one to compare",
			showsCursor && !this.anchor && formatValue(totals[Math.floor((this.cursor - from) / step)] ?? 0, unit),
			pending && `${formatValue(pending, "")} files are still being read`].filter(Boolean).join(" · ");
		byId("uncompare").hidden = !old || query.has("old-label");
		byId("uncompare").textContent = old ? `× against ${clock.range(old)}` : "";
		byId("overview-legend").replaceChildren(...layers.flatMap(({ text, colour }) =>
			text ? element("span", "", swatch(colour), text) : []));
	}
}
