// What the page shows is a view, and the address holds it.

const DEFAULT_VIEW = {
	type: "", thread: "", label: "", callers: "", focus: "",
	zoom: "", search: "", case: "", mark: "", sort: "self", table: "1", theme: "",
	range: "", versus: "", window: "", zone: "", timeline: "1",
	span: "", slower: "", open: "", rest: "", follow: "", blame: "", event: "", source: "",
};
/** @typedef {typeof DEFAULT_VIEW} View */

/** What means nothing at another time, and what means nothing for another event. */
const NO_TIMES = { range: "", versus: "", window: "", open: "" };
const NO_EVENT_CHOICES = { type: "", zoom: "", label: "", mark: "", source: "" };

/** A page that was saved starts from the view that it had. @returns {View} */
function readFragment() {
	const fragment = location.href.includes("#") ? location.hash : document.documentElement.dataset.view ?? "";
	return { ...DEFAULT_VIEW, ...Object.fromEntries(new URLSearchParams(fragment.slice(1))) };
}

/** @param {View} view */
function fragmentOf(view) {
	const changed = Object.entries(view)
		.filter(([key, value]) => value !== DEFAULT_VIEW[/** @type {keyof View} */ (key)]);
	return `#${new URLSearchParams(changed)}`;
}

/**
 * @param {string} text Two times with a hyphen between.
 * @returns {TimeRange | null}
 */
function parseRange(text) {
	const [, from, to] = /^(\d{1,13})-(\d{1,13})$/.exec(text)?.map(Number) ?? [];
	return from < to ? [from, to] : null;
}
