// The heat map: a column for each second, or for longer, and rows within it. Ranges are chosen here.

const HEAT_HEIGHT = 100, AXIS_HEIGHT = 18, NARROWEST_COLUMN = 2.5, AXIS_SPACING = 130;
const ROUND_MS = [1, 2, 5, 10, 20, 50, 100, 200, 500,
	...[1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1200, 1800, 3600, 7200, 21600, 86400].map(seconds => 1000 * seconds)];
/** Columns are under a second only so that a magnified range has about this many. */
const FEWEST_MAGNIFIED_COLUMNS = 20;
const ROW_COUNTS = [50, 25, 20, 10, 5, 2, 1];
/** A function bursts where a column, or a fifth of one, has this many samples of it, and so many times its average. */
const BURST_SAMPLES = 8, BURST_FACTOR = 6;
/** In a program that goes from phase to phase, only the sharpest bursts are marked. */
const MOST_BURSTING = 0.15;

/**
 * @param {CanvasRenderingContext2D} context
 * @param {App} app
 * @param {TimeRange} range
 * @param {number} width
 * @param {number} top
 * @param {number} unitMs Ticks are at multiples of it.
 */
function drawAxis(context, { clock, palette }, [from, to], width, top, unitMs) {
	const scale = width / (to - from), least = AXIS_SPACING / scale;
	const every = ROUND_MS.find(ms => ms >= least && ms % unitMs === 0) ?? Math.ceil(least / unitMs) * unitMs;
	const [begin, end] = to - from >= 864e5 ? [5, 16] : [11, every % 1000 ? 23 : 19], first = Math.ceil(from / every) * every;

	context.fillStyle = palette.text;
	context.globalAlpha = 0.7;
	for (let time = first < to ? first : from; time < to; time += every) {
		context.fillRect((time - from) * scale, top, 1, AXIS_HEIGHT);
		context.fillText(clock.moment(time, begin, end), (time - from) * scale + 4, top + AXIS_HEIGHT / 2 + 1);
	}
}

/** Cells are numbered in order of time. */
class Grid {
	/**
	 * @param {TimeRange} extent
	 * @param {Tables} tables
	 * @param {number} width In pixels.
	 * @param {boolean} isMagnified
	 */
	constructor([from, to], { step, resolution }, width, isMagnified) {
		const finest = isMagnified && to - from < 10000 ? (to - from) / FEWEST_MAGNIFIED_COLUMNS : 1000;
		const least = Math.max((to - from) / Math.max(width / NARROWEST_COLUMN - 1, 1), resolution, finest);
		const suits = (/** @type {number} */ ms) => ms % step === 0 && ms >= resolution;

		this.columnMs = ROUND_MS.find(ms => ms >= least && suits(ms)) ??
			Math.ceil(least / step) * step;
		this.rows = ROW_COUNTS.find(rows => suits(this.columnMs / rows)) ?? 1;
		this.cellMs = this.columnMs / this.rows;
		this.start = from - from % this.columnMs;
		this.columns = Math.max(Math.ceil((to - this.start) / this.columnMs), 1);
		this.count = this.columns * this.rows;
		this.columnWidth = width / this.columns;
		this.rowHeight = HEAT_HEIGHT / this.rows;
	}

	/**
	 * The times of two cells, and of those between.
	 * @param {number} one
	 * @param {number} other
	 * @returns {TimeRange}
	 */
	rangeOf(one, other) {
		return [this.start + Math.min(one, other) * this.cellMs, this.start + (Math.max(one, other) + 1) * this.cellMs];
	}

	/** @param {number} time */
	cellOf(time) {
		return Math.floor((time - this.start) / this.cellMs);
	}

	/**
	 * @param {number} x
	 * @param {number} y
	 */
	cellAt(x, y) {
		return clamp(Math.floor(x / this.columnWidth), this.columns) * this.rows +
			clamp(Math.floor(y / this.rowHeight), this.rows);
	}
}

class HeatMap {
	/** @param {App} app */
	constructor(app) {
		this.app = app;
		this.canvas = /** @type {HTMLCanvasElement} */ (byId("heat"));
		this.cells = document.createElement("canvas");
		this.width = 0;
		/** @type {Grid | null} */
		this.grid = null;
		this.values = new Float64Array();
		this.bursts = new Float64Array();
		/** Times, not cells, which move as a live page follows. The anchor is the other end of a drag. */
		this.cursor = 0;
		this.anchor = 0;
		this.listen();
	}

	/** It has the width of the lanes, which leave room for their names. */
	static room() {
		return byId("timeline").hidden ? byId("times").clientWidth : Math.max(byId("lanes").clientWidth - LANE_NAME_WIDTH, 1);
	}

	listen() {
		const { canvas } = this;
		const follow = (/** @type {PointerEvent} */ event, /** @type {boolean} */ extending) => {
			const { left, top } = canvas.getBoundingClientRect();
			this.moveTo(this.grid?.cellAt(event.clientX - left, event.clientY - top) ?? 0, extending);
		};

		canvas.addEventListener("pointerdown", event => {
			if (event.button !== 0)
				return;
			canvas.setPointerCapture(event.pointerId);
			follow(event, false);
			this.anchor = this.cursor;
		});
		canvas.addEventListener("pointermove", event => follow(event, canvas.hasPointerCapture(event.pointerId)));
		canvas.addEventListener("pointerup", event => {
			if (!canvas.hasPointerCapture(event.pointerId))
				return;
			follow(event, true);
			this.choose(event.shiftKey);
		});
		canvas.addEventListener("focus", () => this.cursor || this.move("", false));
		for (const leaving of ["pointerleave", "blur"])
			canvas.addEventListener(leaving, () => {
				this.anchor = 0;
				byId("moment").textContent = "";
				this.draw();
			});
		new ResizeObserver(() => {
			if (this.width === HeatMap.room())
				return;
			this.measure();
			this.draw();
			this.app.drawTimeline();
		}).observe(byId("times"));
	}

	/**
	 * @param {number} cell
	 * @param {boolean} extending
	 */
	moveTo(cell, extending) {
		const { grid, app: { clock, choice } } = this;
		if (!grid)
			return;

		const at = clamp(cell, grid.count), time = grid.rangeOf(at, at)[0];
		this.anchor = extending ? this.anchor || this.cursor || time : 0;
		this.cursor = time;
		byId("moment").textContent = this.anchor ? clock.range(this.pending(grid))
			: `${clock.moment(time)} · ${formatValue(this.values[at], choice.unit)}`;
		this.draw();
	}

	/**
	 * @param {string} key
	 * @param {boolean} extending
	 */
	move(key, extending) {
		const { grid, app } = this, rows = grid?.rows ?? 0;
		const steps = {
			ArrowUp: -1, ArrowDown: 1, ArrowLeft: -rows, ArrowRight: rows,
			PageUp: -10 * rows, PageDown: 10 * rows, Home: -Infinity, End: Infinity,
		};

		if (grid)
			this.moveTo(clamp(grid.cellOf(this.cursor || (app.choice.range?.[0] ?? 0)), grid.count) +
				(Reflect.get(steps, key) ?? 0), extending);
	}

	/** @param {Grid} grid */
	pending(grid) {
		return grid.rangeOf(grid.cellOf(this.anchor || this.cursor), grid.cellOf(this.cursor));
	}

	/** @param {boolean} isSecond */
	choose(isSecond) {
		const range = this.grid && this.pending(this.grid);

		this.anchor = 0;
		if (range)
			this.app.chooseRange(range, isSecond);
	}

	/** Adds up the samples that the view chooses, at any time. */
	measure() {
		const { profile, choice, view, picked } = this.app, { entries } = profile, { times, nodes, weights } = entries;

		this.width = HeatMap.room();
		this.canvas.style.marginLeft = byId("timeline").hidden ? "" : `${LANE_NAME_WIDTH}px`;
		const grid = this.grid = profile.extent &&
			new Grid(this.app.window ?? profile.extent, profile.tables, this.width, Boolean(this.app.window));
		if (!grid)
			return;
		const part = new Part(profile, [], choice.keptSets, choice.keptSpans);
		const holds = picked && profile.stacks.holding(picked);
		const [begin, end] = entries.within(grid.rangeOf(0, grid.count - 1)), kept = new Int32Array(end - begin);
		// Under wall every thread is in every cell.
		const skipsSleep = profile.event?.name === "wall" && !view.label && !picked && !choice.keptSpans;
		const ofType = entries.values[choice.type], states = this.app.timeline.states;
		let count = 0;

		this.values = new Float64Array(grid.count);
		for (let entry = begin; entry < end; entry++) {
			if (!part.keeps(entry) || holds && !holds[nodes[entry]])
				continue;
			kept[count++] = entry;
			if (!skipsSleep || states.of(entry) !== SLEEPING)
				this.values[grid.cellOf(times[entry])] += Math.abs(ofType[weights[entry]]);
		}
		this.bursts = this.findBursts(grid, kept.subarray(0, count));
		const counted = picked ? "Matches" : skipsSleep ? "Not asleep" : "Samples";
		byId("heat-legend").replaceChildren(
			element("span", "", swatch(`rgb(${HEAT.usual})`), `${counted} per ${formatValue(grid.cellMs, "milliseconds")}`),
			element("span", "", swatch(`rgb(${HEAT.burst})`), "A burst of rare code"));
		this.paintCells(grid);
	}

	/**
	 * A stall need not change how busy a process is, only what it does. Each sample counts for the rarest
	 * function in its stack that could burst, whatever that calls.
	 * @param {Grid} grid
	 * @param {Int32Array} kept Entries.
	 */
	findBursts(grid, kept) {
		const { profile, choice } = this.app, { times, nodes, weights, values } = profile.entries;
		// A late tick stands for many intervals, but is one sighting. Coarse times have joined several.
		const { types, step, resolution } = profile.tables;
		const most = types[0][0] === "samples" ? Math.max(step, resolution) / 10 : 1;
		const counts = values[0].map(count => Math.max(Math.min(count, most), 1));
		const bursts = new Float64Array(grid.count), byNode = profile.scratch("heat");
		const all = new Float64Array(profile.texts.length), here = new Float64Array(profile.texts.length);
		const sharpness = new Float64Array(grid.count), factors = new Float32Array(kept.length);

		kept.forEach(entry => byNode[nodes[entry]] += counts[weights[entry]]);
		const rarest = profile.stacks.rarestNames(byNode, BURST_SAMPLES), keys = kept.map(entry => rarest[nodes[entry]]);
		kept.forEach((entry, index) => all[keys[index]] += counts[weights[entry]]);
		// A stall that comes every few columns is rare only among shorter stretches.
		for (const reach of [grid.columnMs / 2, grid.columnMs / 10]) {
			const stretches = grid.columns * grid.columnMs / (2 * reach);
			here.fill(0);
			for (let index = 0, begin = 0, end = 0; index < kept.length; index++) {
				const time = times[kept[index]], name = keys[index];
				for (; end < kept.length && times[kept[end]] < time + reach; end++)
					here[keys[end]] += counts[weights[kept[end]]];
				for (; times[kept[begin]] < time - reach; begin++)
					here[keys[begin]] -= counts[weights[kept[begin]]];
				if (here[name] >= BURST_SAMPLES)
					factors[index] = Math.max(factors[index], here[name] * stretches / all[name]);
			}
		}
		factors.forEach((factor, index) => {
			if (factor <= BURST_FACTOR)
				return;
			const cell = grid.cellOf(times[kept[index]]);
			bursts[cell] += Math.abs(values[choice.type][weights[kept[index]]]);
			sharpness[cell] = Math.max(sharpness[cell], factor);
		});
		const usual = sharpness.slice().sort()[Math.floor(grid.count * (1 - MOST_BURSTING))];
		return bursts.map((value, cell) => sharpness[cell] > 1.5 * usual ? value : 0);
	}

	/** @param {Grid} grid */
	paintCells(grid) {
		const { values, bursts } = this, image = new ImageData(grid.columns, grid.rows);
		// Not the very largest, lest one cell leave all the others pale.
		const sorted = values.filter(Boolean).sort(), full = sorted[Math.floor(sorted.length * 0.998)];

		values.forEach((value, cell) => {
			const isBurst = bursts[cell] > 0 && bursts[cell] >= value / 5;
			const strength = isBurst ? 1 : value && 0.08 + 0.82 * Math.min(value / full, 1);
			image.data.set([...isBurst ? HEAT.burst : HEAT.usual, 255 * strength],
				4 * (cell % grid.rows * grid.columns + Math.floor(cell / grid.rows)));
		});
		Object.assign(this.cells, { width: grid.columns, height: grid.rows }).getContext("2d")?.putImageData(image, 0, 0);
	}

	draw() {
		const { grid, app: { choice, view, palette } } = this;
		if (!grid)
			return;

		const context = prepareCanvas(this.canvas, this.width, HEAT_HEIGHT + AXIS_HEIGHT);
		const showsCursor = this.cursor && (this.anchor || this.canvas.matches(":hover, :focus-visible"));
		context.fillStyle = "#8882";
		context.fillRect(0, 0, grid.columns * grid.columnWidth, HEAT_HEIGHT);
		context.imageSmoothingEnabled = false;
		context.drawImage(this.cells, 0, 0, grid.columns * grid.columnWidth, HEAT_HEIGHT);
		this.outline(context, grid, choice.range, "#2f6fed");
		this.outline(context, grid, choice.compares === "ranges" ? parseRange(view.versus) : null, "#e02424");
		this.outline(context, grid, showsCursor ? this.pending(grid) : null, palette.text);
		drawAxis(context, this.app, grid.rangeOf(0, grid.count - 1), this.width, HEAT_HEIGHT, grid.columnMs);
	}

	/**
	 * @param {CanvasRenderingContext2D} context
	 * @param {Grid} grid
	 * @param {TimeRange | null} range
	 * @param {string} colour
	 */
	outline(context, grid, range, colour) {
		if (!range || grid.cellOf(range[1] - 1) < 0 || grid.cellOf(range[0]) >= grid.count)
			return;
		const corner = (/** @type {number} */ time) => {
			const cell = clamp(grid.cellOf(time), grid.count);
			return [Math.floor(cell / grid.rows) * grid.columnWidth, cell % grid.rows * grid.rowHeight];
		};
		const [left, top] = corner(range[0]), [x, y] = corner(range[1] - 1);
		const right = x + grid.columnWidth, bottom = y + grid.rowHeight, second = left + grid.columnWidth;
		const points = left === x ? [[left, top], [right, top], [right, bottom], [left, bottom]]
			: [[left, top], [second, top], [second, 0], [right, 0], [right, bottom], [x, bottom],
				[x, HEAT_HEIGHT], [left, HEAT_HEIGHT]];

		context.beginPath();
		points.forEach(([across, down]) => context.lineTo(across, down));
		context.closePath();
		context.fillStyle = context.strokeStyle = colour;
		context.lineWidth = 1.5;
		context.stroke();
		context.globalAlpha = 0.2;
		context.fill();
		context.globalAlpha = 1;
	}
}
