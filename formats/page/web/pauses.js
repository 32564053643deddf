// The lane above the threads': when the JVM was paused, and when its cgroup was throttled.

/** In the order of enum pause_kind. */
const PAUSE_THROTTLING = 2;
/** How far from a pause the pointer may be, in pixels. */
const PAUSE_REACH = 3;

/** @typedef {Profile["pauses"][number]} Pause */

/**
 * @param {Pause} pause
 * @param {Clock} clock
 */
function describePause({ operation, cause, start, duration, reaching, before, after }, clock) {
	return [`${formatValue(duration, "nanoseconds")} ${[operation || "Safepoint", cause].filter(Boolean).join(": ")}`,
		clock.moment(start), reaching && `${formatValue(reaching, "nanoseconds")} to reach it`,
		before && `Heap ${formatValue(before, "bytes")} → ${formatValue(after, "bytes")}`].filter(Boolean).join("\n");
}

class PauseLane {
	/** @param {App} app */
	constructor(app) {
		this.app = app;
		this.canvas = /** @type {HTMLCanvasElement} */ (byId("pause-lane"));
		/** @type {{pause: Pause, left: number, right: number}[]} */
		this.drawn = [];
		this.canvas.addEventListener("pointermove", ({ offsetX }) => {
			const [longest] = this.drawn
				.filter(({ left, right }) => left - PAUSE_REACH <= offsetX && offsetX <= right + PAUSE_REACH)
				.sort((a, b) => b.pause.duration - a.pause.duration);
			this.canvas.title = longest ? describePause(longest.pause, app.clock) : "";
		});
	}

	/**
	 * @param {TimeRange} range
	 * @param {number} width
	 */
	draw([from, to], width) {
		const { pauses } = this.app.profile, scale = width / (to - from);
		const inRange = pauses.filter(({ start, duration }) => start < to && start + duration / 1e6 > from);
		const ofJvm = inRange.filter(({ kind }) => kind !== PAUSE_THROTTLING);
		const sum = (/** @type {"count" | "duration"} */ key) => ofJvm.reduce((all, pause) => all + pause[key], 0);
		const context = Object.assign(this.canvas, { width, height: LANE_HEIGHT }).getContext("2d");

		byId("pauses").hidden = !pauses.length;
		byId("pauses").children[0].textContent = ofJvm.length || !inRange.length
			? `Pauses: ${formatValue(sum("count"), "")}, ${formatValue(sum("duration"), "nanoseconds")}` : "Throttling";
		// Those of the JVM that were joined have no one place.
		this.drawn = inRange.filter(({ count, kind }) => count === 1 || kind === PAUSE_THROTTLING).map(pause =>
			({ pause, left: (pause.start - from) * scale, right: (pause.start + pause.duration / 1e6 - from) * scale }));
		if (!context)
			return;
		for (const { pause, left, right } of this.drawn) {
			const isThrottling = pause.kind === PAUSE_THROTTLING;
			context.fillStyle = `rgb(${STATES[isThrottling ? RUNNABLE : PAUSED].rgb})`;
			context.globalAlpha = Math.min(Math.max(right - left, 0.25), 1);
			context.fillRect(left, isThrottling ? LANE_HEIGHT / 2 : 0, Math.max(right - left, 1), LANE_HEIGHT);
		}
	}
}
