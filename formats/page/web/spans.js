// Lists the slowest spans that hold samples.

const MOST_LISTED_SPANS = 100;
/** The share of spans that count as slow, until a person says what does. */
const SLOW_SHARE = 0.05;

/**
 * @param {Span} span
 * @returns {TimeRange}
 */
function timeOfSpan({ start, duration }) {
	return [start, start + Math.ceil(duration / 1e6) + 1];
}

/** @type {[name: string, state: number][]} The parts of an account, in the order of enum cause. */
const ACCOUNT_PARTS = [
	["running", RUNNING], ["runnable", RUNNABLE], ["paused", PAUSED], ["lock", WAITING], ["waiting", SLEEPING],
];

/**
 * What is not known of the span's time stays empty.
 * @param {Span} span
 */
function accountBar({ account, duration }) {
	const bar = element("span", "account");
	let end = 0;

	bar.style.background = `linear-gradient(to right, ${ACCOUNT_PARTS.map(([, state], part) =>
		`rgb(${STATES[state].rgb}) ${end}% ${end += account[part] * 1e5 / (duration || 1)}%`)}, transparent 0)`;
	return bar;
}

/** @param {Span} span */
function describeAccount({ account }) {
	const time = (/** @type {number} */ part) => formatValue(account[part] * 1e3, "nanoseconds");
	const throttled = account[ACCOUNT_PARTS.length] ? ` (${time(ACCOUNT_PARTS.length)} throttled)` : "";

	return ACCOUNT_PARTS.flatMap(([name, state], part) =>
		account[part] ? `${time(part)} ${name}${state === RUNNABLE ? throttled : ""}` : []).join(", ");
}

class SpanList {
	/** @param {App} app */
	constructor(app) {
		this.app = app;
		/** @type {Span[]} Those that hold samples, the slowest first. */
		this.sampled = [];
	}

	/** After the profile has changed. */
	survey() {
		const { spans, entries } = this.app.profile, isSampled = new Uint8Array(spans.length + 1);

		for (let entry = 0; spans.length && entry < entries.count; entry++)
			isSampled[entries.spans[entry]] = 1;
		for (const { number, parent } of [...spans].reverse())
			isSampled[parent] |= isSampled[number];
		this.sampled = spans.filter(span => isSampled[span.number]).sort((a, b) => b.duration - a.duration);
		byId("spans").hidden = !this.sampled.length;
		controlById("span").replaceChildren(new Option("All spans", ""),
			...[...new Set(this.sampled.map(span => span.name))].slice(0, MOST_MENU_ENTRIES)
				.map(name => new Option(name, name)));
	}

	/**
	 * Of the chosen name, or else the outermost; within the chosen range.
	 * @param {View} view
	 */
	candidates(view) {
		const [from, to] = this.app.choice.range ?? [0, Infinity];

		return this.sampled.filter(span => span.state !== SPAN_SUMMARY &&
			(view.span ? span.name === view.span : !span.parent) &&
			span.start < to && span.start + span.duration / 1e6 >= from);
	}

	toggleComparison() {
		const { app } = this, { view } = app, spans = this.candidates(view);
		const typical = spans[Math.min(Math.ceil(spans.length * SLOW_SHARE), spans.length - 1)]?.duration ?? 0;
		const hasSlow = view.open || !Number.isNaN(parseDuration(view.slower));
		const slower = hasSlow ? view.slower : `${Number((typical / 1e6).toPrecision(2))}ms`;

		app.change(view.rest ? { rest: "" } : { rest: "1", versus: "", sort: "total", slower });
	}

	draw() {
		const { view, choice: { opened }, profile } = this.app;
		const slow = this.candidates(view).filter(spanTest(view));
		const inside = opened && spansWithin(profile, span => span === opened);
		const family = inside ? this.sampled.filter(span => inside[span.number]).sort((a, b) => a.start - b.start ||
			a.number - b.number) : [];
		const listed = slow.slice(0, MOST_LISTED_SPANS).filter(span => span === opened || !inside?.[span.number]);
		const place = opened ? listed.indexOf(opened) : -1;

		listed.splice(Math.max(place, 0), Number(place >= 0), ...family.slice(0, MOST_LISTED_SPANS));
		fillList(byId("span-list"), listed.map(span =>
			[span.id, this.row(span, span !== opened && family.includes(span))]));
		this.drawNote(slow.length);
	}

	/** @param {number} count */
	drawNote(count) {
		const { view } = this.app, least = parseDuration(view.slower);
		const isInvalid = view.slower.trim() !== "" && Number.isNaN(least);
		const joined = this.sampled.find(({ state, name, duration }) =>
			state === SPAN_SUMMARY && (!view.span || name === view.span) && !(least >= duration));
		const warning = joined
			? ` Those of up to ${formatValue(joined.duration, "nanoseconds")} were joined, and never count as slow.` : "";

		byId("slower").setAttribute("aria-invalid", String(isInvalid));
		byId("span-note").textContent = isInvalid ? "Give a time with its unit, such as 100ms."
			: `${formatValue(count, "")} with samples, slowest first.${warning}`;
	}

	/**
	 * @param {Span} span
	 * @param {boolean} isInner
	 */
	row(span, isInner) {
		const { app } = this, isOpened = span === app.choice.opened, isSummary = span.state === SPAN_SUMMARY;
		const bound = isSummary ? "≤ " : span.state === SPAN_OPEN ? "≥ " : "";
		const row = element("div", isInner ? "span inner" : "span",
			element("b", "", bound + formatValue(span.duration, "nanoseconds")), element("span", "", span.name),
			element("span", "faint", span.traceId),
			element("span", "faint", isSummary ? "joined" : app.clock.moment(span.start)),
			...span.account.some(Boolean) ? [accountBar(span)] : []);

		row.setAttribute("role", "option");
		row.ariaSelected = String(isOpened);
		row.title = [span.name, span.traceId, describeAccount(span),
			span.state === SPAN_OPEN && "Its end is not in this profile"].filter(Boolean).join("\n");
		row.addEventListener("click", () => app.change({ open: isOpened ? "" : span.id, zoom: "" }));
		return row;
	}
}
