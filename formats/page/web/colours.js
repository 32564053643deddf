// What colours mean.

/** In the order of enum frame_kind, with one more. */
const KINDS = [
	{ name: "Other", hue: 38, saturation: 70 },
	{ name: "Interpreted", hue: 214, saturation: 62 },
	{ name: "Compiled", hue: 125, saturation: 48 },
	{ name: "Inlined", hue: 180, saturation: 48 },
	{ name: "Native method", hue: 265, saturation: 60 },
	{ name: "JVM stub", hue: 55, saturation: 70 },
	{ name: "Native", hue: 24, saturation: 85 },
	{ name: "Kernel", hue: 355, saturation: 70 },
	{ name: "Marker", hue: 220, saturation: 6 },
	{ name: "Class", hue: 38, saturation: 85 },
];
const CLASS_KIND = KINDS.length - 1;
const MATCH_HUE = 310, MORE_HUE = 6, LESS_HUE = 214;

/** @typedef {[red: number, green: number, blue: number]} Rgb */
/** @type {{name: string, rgb: Rgb}[]} What a thread does. */
const STATES = [
	{ name: "Running", rgb: [46, 160, 90] },
	{ name: "Waiting for a lock", rgb: [222, 62, 50] },
	{ name: "Sleeping", rgb: [150, 170, 200] },
	{ name: "Waiting for a CPU", rgb: [235, 175, 30] },
	{ name: "Paused", rgb: [150, 80, 210] },
];
const RUNNING = 0, WAITING = 1, SLEEPING = 2, RUNNABLE = 3, PAUSED = 4;
/** @type {Record<string, Rgb>} */
const HEAT = { usual: [235, 120, 20], burst: [175, 30, 215] };

class Palette {
	/** @param {boolean} dark */
	constructor(dark) {
		this.dark = dark;
		this.text = dark ? "#f2f4f7" : "#14181f";
		this.neutral = this.tone(220, 8, -0.6);
		this.match = this.tone(MATCH_HUE, 85, 0.5);
	}

	/**
	 * @param {number} hue
	 * @param {number} saturation
	 * @param {number} strength From -1, near the background, to 1.
	 */
	tone(hue, saturation, strength) {
		return this.dark ? `hsl(${hue} ${0.72 * saturation}% ${33 + 12 * strength}%)`
			: `hsl(${hue} ${saturation}% ${77 - 15 * strength}%)`;
	}

	/**
	 * @param {number} kind
	 * @param {string} [name] Varies the shade, so that neighbours stand apart.
	 */
	ofKind(kind, name) {
		const { hue, saturation } = KINDS[kind];
		const hash = name ? hashText(name) : 0x8080;

		return this.tone(hue + ((hash & 255) - 128) / 18, saturation, ((hash >> 8 & 255) - 128) / 480);
	}

	/** @param {number} change From -1, for gone, to 1, for new. */
	ofChange(change) {
		const strength = Math.sqrt(Math.abs(change));

		return strength < 0.15 ? this.neutral
			: this.tone(change > 0 ? MORE_HUE : LESS_HUE, 25 + 65 * strength, 1.6 * strength - 0.85);
	}

	/**
	 * In a diff, what could be noise fades to grey.
	 * @param {Choice} choice
	 * @param {Amount & {kind: number, name: number}} node
	 */
	ofNode(choice, node) {
		if (!choice.isDiff)
			return node.name ? this.ofKind(node.kind, choice.profile.texts[node.name]) : this.neutral;
		const change = (node.value - node.old) / Math.max(Math.abs(node.value), Math.abs(node.old));
		return this.ofChange((change || 0) * Math.min(1, choice.significance(node)) ** 3);
	}
}
