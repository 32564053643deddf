// Numbers, names and elements as the page shows them. A profile's text only ever becomes text nodes.

/** @type {[unit: string, symbol: string, size: number][][]} */
const SCALES = [
	[["nanoseconds", "ns", 1], ["microseconds", "µs", 1e3], ["milliseconds", "ms", 1e6],
		["seconds", "s", 1e9]],
	[["bytes", "B", 1], ["kilobytes", "KiB", 2 ** 10], ["megabytes", "MiB", 2 ** 20],
		["gigabytes", "GiB", 2 ** 30], ["terabytes", "TiB", 2 ** 40]],
];
const WHOLE_NUMBERS = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

/**
 * To four digits, in a unit that suits the size. Counts stay whole.
 * @param {number} value
 * @param {string} unit
 */
function formatValue(value, unit) {
	for (const scales of SCALES) {
		const given = scales.find(([name]) => name === unit);
		if (given && value) {
			const base = value * given[2];
			const [, symbol, size] =
				scales.filter(scale => scale[2] <= Math.abs(base)).pop() ?? scales[0];
			return `${Number((base / size).toPrecision(4))} ${symbol}`;
		}
	}
	return WHOLE_NUMBERS.format(value);
}

/**
 * @param {number} part
 * @param {number} whole
 */
function formatShare(part, whole) {
	const percent = whole ? 100 * part / whole : 0;
	return `${percent.toFixed(Math.abs(percent) < 10 ? 2 : 1)}%`;
}

/**
 * Puts a plus sign before the text of a positive value.
 * @param {number} value
 * @param {string} text
 */
function signed(value, text) {
	return value > 0 ? `+${text}` : text;
}

/**
 * Splits java.util.HashMap.get into "HashMap.get" and "java.util".
 * @param {string} name
 * @returns {[short: string, scope: string]}
 */
function splitName(name) {
	const parts = /^((?:[a-z][\w-]*[./])+)([A-Z$][^./]*\.[^/]+)$/.exec(name) ??
		/^((?:[a-z][\w.-]*\/)+)([^/]+)$/.exec(name);
	return parts ? [parts[2], parts[1].slice(0, -1)] : [name, ""];
}

/**
 * FNV-1a.
 * @param {string} text
 */
function hashText(text) {
	let hash = 0x811c9dc5;
	for (let i = 0; i < text.length; i++)
		hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
	return hash >>> 0;
}

/**
 * @param {string} tag
 * @param {string} className
 * @param {...(string | Node)} children
 */
function element(tag, className, ...children) {
	const made = document.createElement(tag);
	if (className)
		made.className = className;
	made.append(...children);
	return made;
}

/** @param {string} id */
function byId(id) {
	return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * A select or an input.
 * @param {string} id
 */
function controlById(id) {
	return /** @type {HTMLSelectElement} */ (byId(id));
}

/**
 * @template Key
 * @param {Map<Key, number>} sums
 * @param {Key} key
 * @param {number} amount
 */
function addTo(sums, key, amount) {
	sums.set(key, (sums.get(key) ?? 0) + amount);
}

/**
 * @template Key
 * @param {Map<Key, number>} sums
 */
function largestFirst(sums) {
	return [...sums].sort((a, b) => b[1] - a[1]);
}
