// A lane for each thread or pool, on the heat map's axis of time, coloured by what its threads were doing.

const LANE_HEIGHT = 13, LANE_NAME_WIDTH = 190, MOST_LANES = 60, MOST_LANES_WITHOUT_POOLS = 12;
const OTHER_THREADS = "Other threads";

/** Tells what the thread of an entry was doing. */
class States {
	/** @param {Profile} profile */
	constructor({ labelSets, event, entries }) {
		const has = (/** @type {LabelSet} */ set, /** @type {string} */ label) =>
			set.some(pair => pair.join("=") === label);

		this.entries = entries;
		this.bySet = Uint8Array.from(labelSets, set => event?.name === "lock" ? WAITING
			: has(set, "waits_for=pause") ? PAUSED
			: has(set, "waits_for=cpu") || has(set, "waits_for=throttling") ? RUNNABLE
			: !has(set, "state=sleeping") ? RUNNING
			: has(set, "blocked=true") || has(set, "waits_for=lock") ? WAITING : SLEEPING);
	}

	/** @param {number} entry */
	of(entry) {
		const state = this.bySet[this.entries.labels[entry]];
		return state === SLEEPING && this.entries.marks[entry] & MARKS.lockWait ? WAITING : state;
	}
}

class Timeline {
	/** @param {App} app */
	constructor(app) {
		this.app = app;
		this.states = new States(app.profile);
		/** @type {string[]} */
		this.lanes = [];
		/** By label set; -1 if it is not shown. */
		this.laneOf = new Int32Array();
		/** By label set: a number for its thread. */
		this.threadOf = new Int32Array();
		/** @type {Map<string, number>} By lane: how many threads it has. */
		this.sizes = new Map();
		/** @type {TimeRange} */
		this.range = [0, 1];
		this.width = 1;
		/** @type {HTMLElement[]} By lane. */
		this.elements = [];
		this.pauses = new PauseLane(app);
		this.listenForDrags(this.pauses.canvas);
	}

	/** The busiest come first. A pool that is picked opens into its threads. */
	chooseLanes() {
		const { profile, choice, view } = this.app, { labels, weights, values, firstTimed, count } = profile.entries;
		const threads = profile.labelSets.map(set => set.find(([key]) => key === "thread")?.[1] ?? "");
		const part = new Part(profile, [], null, choice.keptSpans), busy = new Float64Array(threads.length);
		const states = this.states = new States(profile), ofType = values[choice.type];

		for (let entry = firstTimed; entry < count; entry++)
			if (part.keeps(entry))
				busy[labels[entry]] += Math.abs(ofType[weights[entry]]) * (states.of(entry) === SLEEPING ? 1e-6 : 1);

		const sampled = new Set(threads.filter((thread, set) => thread && busy[set])), poolSizes = new Map();
		sampled.forEach(thread => addTo(poolSizes, poolOf(thread), 1));
		const opened = poolSizes.get(view.thread) > 1 ? view.thread : "";
		const names = threads.map(thread => {
			const pool = poolOf(thread);
			if (opened)
				return pool === opened ? thread : "";
			return sampled.size > MOST_LANES_WITHOUT_POOLS && poolSizes.get(pool) > 1 && thread !== view.thread
				? pool : thread;
		});
		/** @type {Map<string, number>} */
		const sums = new Map();
		names.forEach((name, set) => name && busy[set] && addTo(sums, name, busy[set]));

		const lanes = new Map(largestFirst(sums).slice(0, MOST_LANES).map(([name], lane) => [name, lane]));
		this.lanes = [...lanes.keys(), ...sums.size > lanes.size ? [OTHER_THREADS] : []];
		const firstSets = new Map(threads.map((thread, set) => [thread, set]));
		this.threadOf = Int32Array.from(threads, thread => firstSets.get(thread) ?? 0);
		this.sizes = poolSizes;
		this.laneOf = Int32Array.from(names, name => lanes.get(name) ?? (sums.has(name) ? MOST_LANES : -1));
		this.elements = this.lanes.map(name => this.laneElement(name, name === view.thread));
		fillList(byId("lanes"), this.lanes.map((name, lane) => [name, this.elements[lane]]));
	}

	/**
	 * @param {string} name
	 * @param {boolean} isPicked
	 */
	laneElement(name, isPicked) {
		const canvas = Object.assign(document.createElement("canvas"), { height: LANE_HEIGHT });
		const lane = element("div", "lane", element("span", "", name), canvas);

		lane.setAttribute("role", "option");
		lane.ariaSelected = String(isPicked);
		lane.addEventListener("click", () => name !== OTHER_THREADS && this.app.change({ thread: isPicked ? "" : name }));
		this.listenForDrags(canvas);
		return lane;
	}

	/** By lane, pixel and state: how much there is. A time that is sampled lies before its sample. */
	measure() {
		const { profile, choice, view } = this.app, { times, labels, weights, values, count } = profile.entries;
		const { range: [from, to], width, laneOf, states } = this, { step, resolution } = profile.tables;
		const sums = new Float32Array(this.lanes.length * width * STATES.length), scale = width / (to - from);
		const part = new Part(profile, [], view.label ? choice.keptSets : null, choice.keptSpans);
		const isWait = profile.event?.name === "lock", cell = Math.max(step, resolution);
		const lengths = profile.tables.types[1]?.[1] === "nanoseconds" && (isWait || cell === 1) ? values[1] : null;
		// A wait may end long after the range.
		const end = isWait ? count : profile.entries.firstFrom(to + 1000), ofType = values[choice.type];

		// Wall samples come at random moments, so each reaches back to its thread's last.
		const lastStops = profile.event?.name === "wall" && lengths
			? new Float64Array(laneOf.length).fill(-Infinity) : null;

		for (let entry = profile.entries.firstFrom(from - cell); entry < end; entry++) {
			const lane = laneOf[labels[entry]], stop = (times[entry] + cell - from) * scale;
			let length = Math.max(lengths ? lengths[weights[entry]] / 1e6 : 0, cell) * scale;
			const density = Math.abs(ofType[weights[entry]]) / length;
			const first = lane * width * STATES.length + states.of(entry);
			if (lastStops) {
				const thread = this.threadOf[labels[entry]], gap = stop - lastStops[thread];
				length = gap < 3 * length ? gap : length;
				lastStops[thread] = stop;
			}
			if (lane < 0 || !part.keeps(entry))
				continue;
			for (let x = Math.max(Math.floor(stop - length), 0); x < stop && x < width; x++)
				sums[first + x * STATES.length] += density * (Math.min(x + 1, stop) - Math.max(x, stop - length));
		}
		return sums;
	}

	/**
	 * @param {TimeRange} range
	 * @param {number} width
	 */
	draw(range, width) {
		const { choice, clock } = this.app, [from, to] = range, { style } = byId("timeline");
		const [left, right] = (choice.range ?? [0, 0]).map(time => clamp((time - from) / (to - from) * width, width + 1));

		this.range = range;
		this.width = width;
		byId("timeline").classList.toggle("has-range", left < right);
		style.setProperty("--left", `${LANE_NAME_WIDTH + left}px`);
		style.setProperty("--width", `${right - left}px`);
		const sums = this.measure(), size = this.width * STATES.length;
		this.lanes.forEach((name, lane) =>
			this.drawLane(name, sums.subarray(lane * size, (lane + 1) * size), this.elements[lane]));
		this.pauses.draw(this.range, this.width);
		byId("lanes-legend").replaceChildren(element("span", "", clock.range(this.range)),
			...STATES.filter((_, state) => state <= SLEEPING || this.states.bySet.includes(state))
				.map(({ name, rgb }) => element("span", "", swatch(`rgb(${rgb})`), name)));
	}

	/**
	 * @param {string} name
	 * @param {Float32Array} sums By pixel and state.
	 * @param {HTMLElement} lane
	 */
	drawLane(name, sums, lane) {
		const { width, app } = this, image = new ImageData(width, LANE_HEIGHT), { data } = image;
		const totals = STATES.map(() => 0);
		const columns = new Float32Array(width), sumAt = (/** @type {number} */ x) => columns[x];
		let most = 0;

		for (let at = 0; at < sums.length; at++)
			columns[Math.floor(at / STATES.length)] += sums[at];
		for (let x = 0; x < width; x++)
			most = Math.max(most, sumAt(x));
		// Samples overlap, but a thread has no more time than the clock.
		if (app.choice.unit === "nanoseconds" && name !== OTHER_THREADS)
			most = Math.min(most, (this.sizes.get(name) ?? 1) * (this.range[1] - this.range[0]) * 1e6 / width);
		for (let x = 0; x < width; x++) {
			for (let state = 0, y = LANE_HEIGHT; sumAt(x) > 0 && state < STATES.length; state++) {
				const sum = sums[x * STATES.length + state], { rgb } = STATES[state];
				totals[state] += sum;
				const height = sum && Math.max(Math.round(sum / Math.max(most, sumAt(x)) * LANE_HEIGHT), 1);
				for (let rows = height; rows > 0 && y > 0; rows--) {
					const at = 4 * (--y * width + x);
					data[at] = rgb[0];
					data[at + 1] = rgb[1];
					data[at + 2] = rgb[2];
					data[at + 3] = 255;
				}
			}
		}

		const canvas = /** @type {HTMLCanvasElement} */ (lane.lastChild), all = totals.reduce((a, b) => a + b);
		if (canvas.width !== width)
			canvas.width = width;
		canvas.getContext("2d")?.putImageData(image, 0, 0);
		lane.title = [name, ...STATES.flatMap((state, index) =>
			totals[index] ? `${state.name} ${formatShare(totals[index], all)}` : [])].join(" · ");
	}

	/** @param {HTMLCanvasElement} canvas */
	listenForDrags(canvas) {
		let start = 0;
		const timeAt = (/** @type {number} */ x) => this.range[0] + x / this.width * (this.range[1] - this.range[0]);
		const ends = (/** @type {MouseEvent} */ { offsetX }) =>
			[start, clamp(offsetX, this.width + 1)].sort((a, b) => a - b);

		canvas.addEventListener("pointerdown", event => {
			canvas.setPointerCapture(event.pointerId);
			start = event.offsetX;
		});
		canvas.addEventListener("pointerleave", () => byId("moment").textContent = "");
		canvas.addEventListener("pointermove", event => {
			const [left, right] = canvas.hasPointerCapture(event.pointerId) ? ends(event) : [0, 0];
			byId("moment").textContent = this.app.clock.moment(timeAt(event.offsetX));
			canvas.style.background = left === right ? ""
				: `linear-gradient(#2f6fed55 0 0) ${left}px 0 / ${right - left}px 100% no-repeat`;
		});
		canvas.addEventListener("click", event => {
			const [left, right] = ends(event);
			canvas.style.background = "";
			if (right - left < 3)
				return;
			event.stopPropagation();
			this.app.chooseRange([Math.floor(timeAt(left)), Math.ceil(timeAt(right))], event.shiftKey);
		});
	}
}
