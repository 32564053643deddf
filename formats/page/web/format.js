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
 * Splits java.util.HashMap.get into "HashMap.get" and "java.util", and a class's name likewise.
 * @param {string} name
 * @returns {[short: string, scope: string]}
 */
function splitName(name) {
	const parts = /^((?:[a-z][\w-]*[./])+)([A-Z$][^./]*\.[^/]+)$/.exec(name) ??
		/^((?:[a-z][\w.-]*\/)+)([^/]+)$/.exec(name) ?? /^((?:[a-z]\w*\.)+)([A-Z$][^.]*)$/.exec(name);
	return parts ? [parts[2], parts[1].slice(0, -1)] : [name, ""];
}

/**
 * The name that the threads of a pool share: worker-* for worker-12.
 * @param {string} thread
 */
function poolOf(thread) {
	return thread.replace(/\d+/g, "*");
}

/** @type {[nanoseconds: number, names: RegExp][]} As in control/options/units.c. */
const TIME_UNITS = [
	[864e11, /^(d|days?)$/], [36e11, /^(h|hr|hours?)$/], [6e10, /^(m|mins?|minutes?)$/], [1e9, /^(s|secs?|seconds?)$/],
	[1e6, /^(ms|msec)$/], [1e3, /^(us|usec|[\u00b5\u03bc]s)$/], [1, /^ns$/],
];

/**
 * Nanoseconds from text such as 100ms, 1.5 s or 1m30s. NaN if a unit is missing, which only 0 can do without.
 * @param {string} text
 */
function parseDuration(text) {
	const parts = [...text.trim().toLowerCase().matchAll(/([\d.]+) *([^ \d.]*) *|[^]/g)];
	const sizeOf = (/** @type {string} */ unit) => TIME_UNITS.find(([, names]) => names.test(unit))?.[0] ?? NaN;

	if (parts.length === 1 && Number(parts[0][0]) === 0)
		return 0;
	return Math.round(parts.reduce((sum, [, number, unit]) => sum + Number(number) * sizeOf(unit), parts.length ? 0 : NaN));
}

/** Tells times, which are milliseconds since the epoch, in UTC or in the browser's zone. */
class Clock {
	/** @param {boolean} isLocal */
	constructor(isLocal) {
		this.isLocal = isLocal;
	}

	/** @param {number} time */
	minutesEast(time) {
		return this.isLocal ? -new Date(time).getTimezoneOffset() : 0;
	}

	/** @param {number} time */
	zone(time) {
		const minutes = this.minutesEast(time), offset = new Date(Math.abs(minutes) * 6e4).toISOString();
		return minutes ? `UTC${minutes > 0 ? "+" : "-"}${offset.slice(11, 16)}` : "UTC";
	}

	/**
	 * A part of 2025-01-31 14:03:07.250; by default the time of day.
	 * @param {number} time
	 */
	part(time, begin = 11, end = 23) {
		return new Date(time + this.minutesEast(time) * 6e4).toISOString().replace("T", " ").slice(begin, end);
	}

	/** @param {number} time */
	moment(time, begin = 11, end = 23) {
		return `${this.part(time, begin, end)} ${this.zone(time)}`;
	}

	/** @param {TimeRange} range */
	range([from, to]) {
		const begin = to - from < 864e5 ? 11 : 0;
		return `${this.part(from, begin)} – ${this.moment(to, begin)} (${formatValue(to - from, "milliseconds")})`;
	}
}

/**
 * The nearest of the indexes below `count`.
 * @param {number} index
 * @param {number} count
 */
function clamp(index, count) {
	return Math.max(Math.min(index, count - 1), 0);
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
 * A menu gets an entry for a value that it does not list.
 * @param {string} id
 * @param {string} value
 */
function setControl(id, value) {
	const control = controlById(id);

	if (control.options && ![...control.options].some(option => option.value === value))
		control.append(new Option(value, value));
	if (control.value !== value)
		control.value = value;
}

/**
 * Acts on a menu's choice. Keys that go through a closed menu choose nothing until Enter, or until it is left.
 * @param {string} id
 * @param {(value: string) => void} act
 */
function onPick(id, act) {
	const menu = controlById(id), { dataset } = menu;
	let isByKey = false, before = "";
	const finish = () => {
		if (dataset.isBrowsed && delete dataset.isBrowsed)
			act(menu.value);
	};

	menu.addEventListener("keydown", event => {
		if (dataset.isBrowsed && (event.key === "Enter" || event.key === "Escape")) {
			event.preventDefault();
			if (event.key === "Escape" && delete dataset.isBrowsed)
				menu.value = before;
			finish();
		} else if (!event.altKey && !["Enter", " ", "Tab"].includes(event.key)) {
			before = dataset.isBrowsed ? before : menu.value;
			isByKey = true;
			setTimeout(() => isByKey = false);
		}
	});
	menu.addEventListener("change", () => {
		dataset.isBrowsed = "1";
		if (!isByKey)
			finish();
	});
	menu.addEventListener("blur", finish);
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

/**
 * Replaces the items of a list that is one stop for Tab, and keeps its place. The arrows move in it.
 * @param {HTMLElement} list
 * @param {[key: string, item: HTMLElement][]} items
 */
function fillList(list, items) {
	const hadFocus = list.contains(document.activeElement), { scrollTop } = list;
	const [, current] = items.find(([key]) => key === list.dataset.current) ?? items[0] ?? [];

	list.replaceChildren();
	for (const [key, item] of items) {
		item.tabIndex = item === current ? 0 : -1;
		item.addEventListener("focus", () => {
			list.querySelector("[tabindex='0']")?.setAttribute("tabindex", "-1");
			item.tabIndex = 0;
			list.dataset.current = key;
		});
		list.append(item);
	}
	if (hadFocus)
		current?.focus({ preventScroll: true });
	if (scrollTop)
		list.scrollTop = scrollTop;
}

/**
 * Sizes and clears a canvas, so that a unit is a CSS pixel.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
function prepareCanvas(canvas, width, height) {
	const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
	const size = { width: Math.round(width * devicePixelRatio), height: Math.round(height * devicePixelRatio) };

	// Setting a size, even the same, makes a new bitmap.
	if (canvas.width !== size.width || canvas.height !== size.height) {
		Object.assign(canvas, size);
		Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
	}
	context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
	context.clearRect(0, 0, width + 1, height + 1);
	context.globalAlpha = 1;
	context.font = "12px system-ui, sans-serif";
	context.textBaseline = "middle";
	return context;
}
