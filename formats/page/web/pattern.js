// What a search looks for, by the rules of cli/report/pattern.c: plain text, and a POSIX extended regular
// expression if it is one. JavaScript's own backtrack and can freeze the tab, so this is cli/report/automaton.c again.

const MAX_COPIES = 1000, MAX_NESTING = 50;
/** @type {Record<string, RegExp>} */
const BYTE_CLASSES = {
	"[:alnum:]": /[0-9A-Za-z]/, "[:alpha:]": /[A-Za-z]/, "[:blank:]": /[ \t]/, "[:cntrl:]": /[\0-\x1f\x7f]/,
	"[:digit:]": /\d/, "[:graph:]": /[!-~]/, "[:lower:]": /[a-z]/, "[:print:]": /[ -~]/, "[:punct:]": /[!-/:-@[-`{-~]/,
	"[:space:]": /[ \t-\r]/, "[:upper:]": /[A-Z]/, "[:xdigit:]": /[\dA-Fa-f]/, "\\d": /\d/, "\\s": /[ \t-\r]/, "\\w": /\w/,
};

/**
 * It takes one of some bytes, tests an anchor, or else jumps. A fork also goes on. Jumps are relative.
 * @typedef {{bytes: Uint8Array | null, anchor: string, jump: number, forks: boolean}} Step
 */

/**
 * The command matches bytes.
 * @param {string} text
 */
function asUtf8(text) {
	return /^[\0-\x7f]*$/.test(text) ? text
		: Array.from(new TextEncoder().encode(text), byte => String.fromCharCode(byte)).join("");
}

/** @param {(letter: string) => boolean} test */
function bytesWhere(test) {
	return Uint8Array.from({ length: 256 }, (_, byte) => Number(test(String.fromCharCode(byte))));
}

/**
 * @param {Partial<Step>} fields
 * @returns {Step}
 */
function makeStep({ bytes = null, anchor = "", jump = 0, forks = false }) {
	return { bytes, anchor, jump, forks };
}

/** Throws a SyntaxError for what the command refuses. */
class PatternCompiler {
	/** @param {string} text */
	constructor(text) {
		this.rest = text;
		this.copies = 0;
		this.steps = this.choices(0);
	}

	/**
	 * Advances past it, if it comes next.
	 * @param {RegExp} regex
	 */
	take(regex) {
		const match = regex.exec(this.rest);

		this.rest = this.rest.slice(match?.[0].length ?? 0);
		return match;
	}

	/**
	 * @param {number} depth
	 * @returns {Step[]}
	 */
	choices(depth) {
		const all = [this.sequence(depth)];

		while (this.take(/^\|/))
			all.push(this.sequence(depth));
		let left = all.reduce((sum, steps) => sum + steps.length + 2, -2);
		return all.flatMap((steps, index) => index === all.length - 1 ? steps : [
			makeStep({ jump: steps.length + 2, forks: true }), ...steps, makeStep({ jump: (left -= steps.length + 2) + 1 })]);
	}

	/** @param {number} depth */
	sequence(depth) {
		/** @type {Step[][]} */
		const parts = [];

		for (let isRepeatable = false, isStacked = false; /^[^|]/.test(this.rest) && (this.rest[0] !== ")" || !depth);) {
			const isSign = "*+?{".includes(this.rest[0]), isGroup = Boolean(this.take(/^\((\?:)?/));
			if (isSign && !isRepeatable)
				throw new SyntaxError("a sign has nothing to repeat");
			if (isGroup && depth === MAX_NESTING)
				throw new SyntaxError("it is too large");

			const steps = isSign ? this.repeat(parts.pop() ?? [], isStacked) : isGroup ? this.choices(depth + 1) : [this.step()];
			if (isGroup && !this.take(/^\)/))
				throw new SyntaxError("a ( is not closed");
			parts.push(steps);
			isRepeatable = isSign || isGroup || !steps[0].anchor;
			isStacked = isSign;
		}
		return parts.flat();
	}

	/**
	 * @param {Step[]} steps
	 * @param {boolean} isStacked A sign after another counts as a copy.
	 */
	repeat(steps, isStacked) {
		const [sign, first, comma, second] = this.take(/^(?:[*+?]|\{(?!})(\d*)(,?)(\d*)})/) ?? [""];
		const count = (/** @type {string} */ digits) => Math.min(Number(digits), MAX_COPIES + 1);
		const [least, most] = { "*": [0, Infinity], "+": [1, Infinity], "?": [0, 1] }[sign] ??
			[count(first), !comma ? count(first) : second ? count(second) : Infinity];
		const times = most === Infinity ? Math.max(least, 1) : most, all = times ? [...steps] : [];

		if (!sign || least > most)
			throw new SyntaxError("a count in braces is wrong");
		this.copies += sign[0] === "{" ? Math.max(steps.length, 1) * times : Number(isStacked);
		if (this.copies > MAX_COPIES)
			throw new SyntaxError("it is too large");
		for (let copy = 1; copy < times; copy++)
			all.push(...copy < least ? [] : [makeStep({ jump: steps.length + 1, forks: true })], ...steps);
		if (most === Infinity)
			all.push(makeStep({ jump: -steps.length, forks: true }));
		return least || !times ? all : [makeStep({ jump: all.length + 1, forks: true }), ...all];
	}

	step() {
		const [token, escaped] = this.take(/^\\([^]?)|^[^]/) ?? [""], named = BYTE_CLASSES[token.toLowerCase()];

		if (escaped === "")
			throw new SyntaxError("it ends in a backslash");
		if (/^\\[1-9]/.test(token))
			throw new SyntaxError("it refers back to a group");
		if (/^(\^|\$|\\[bB<>`'])/.test(token))
			return makeStep({ anchor: escaped ?? (token === "^" ? "`" : "'") });
		return makeStep({
			bytes: bytesWhere(token === "[" ? this.brackets() : named ? letter => named.test(letter) === /[a-z]/.test(token)
				: letter => token === "." || letter === (escaped ?? token)),
		});
	}

	/** After the opening one. A closing one that comes first stands for itself. */
	brackets() {
		const isInverse = Boolean(this.take(/^\^/));
		/** @type {((letter: string) => boolean)[]} */
		const tests = [];

		while (!tests.length || !this.take(/^]/)) {
			const name = Object.keys(BYTE_CLASSES).find(key => this.rest.startsWith(key));
			if (!this.rest || !name && this.rest.startsWith("[:"))
				throw new SyntaxError(this.rest ? "it has an unknown class" : "a [ is not closed");

			const range = name ? ["", ""] : this.take(/^([^])(?:-([^\]]))?/) ?? [], low = range[1], high = range[2] ?? low;
			if (low > high)
				throw new SyntaxError("a range runs backwards");
			this.rest = this.rest.slice(name?.length ?? 0);
			tests.push(name ? letter => BYTE_CLASSES[name].test(letter) : letter => low <= letter && letter <= high);
		}
		return (/** @type {string} */ letter) => tests.some(test => test(letter)) !== isInverse;
	}
}

/**
 * @param {string} anchor
 * @param {string} text
 * @param {number} at
 */
function anchorHolds(anchor, text, at) {
	if (anchor === "`" || anchor === "'")
		return at === (anchor === "`" ? 0 : text.length);

	const before = /\w/.test(text.charAt(at - 1)), after = /\w/.test(text.charAt(at));
	return anchor === "<" ? !before && after : anchor === ">" ? before && !after : before !== after === (anchor === "b");
}

/**
 * Follows every way through the steps at once, so each byte costs at most one visit to each step.
 * @param {Step[]} steps
 * @returns {(text: string) => boolean}
 */
function runnerOf(steps) {
	const seen = new Float64Array(steps.length + 1), reached = new Int32Array(seen.length), next = reached.slice();
	let turn = 0, count = 0;
	const reach = (/** @type {number} */ index) => {
		if (seen[index] !== turn)
			reached[count++] = index;
		seen[index] = turn;
	};

	return text => {
		for (let at = 0, waiting = 0; at <= text.length; at++) {
			turn++;
			for (count = 0; waiting;)
				reach(next[--waiting]);
			reach(0);
			for (let i = 0; i < count; i++) {
				const index = reached[i];
				if (index === steps.length)
					return true;

				const { bytes, anchor, jump, forks } = steps[index];
				if (bytes && at < text.length && bytes[text.charCodeAt(at)])
					next[waiting++] = index + 1;
				if (!bytes && !anchor)
					reach(index + jump);
				if (forks || anchor && anchorHolds(anchor, text, at))
					reach(index + 1);
			}
		}
		return false;
	};
}

/**
 * @param {string} query
 * @param {boolean} heedsCase Otherwise it does only if the query has capitals.
 * @returns {{matches: (name: string) => boolean, flaw: string}} The flaw is why it is no regular expression.
 */
function matcherFor(query, heedsCase) {
	const isBlind = !heedsCase && !/(?<!\\)\p{Lu}|\[:upper:\]/u.test(query);
	const folded = (/** @type {string} */ name) => isBlind ? name.toLowerCase() : name;
	const holds = (/** @type {string} */ name) => name.includes(query) || folded(name).includes(query);

	if (/^\[[^\]]*]$|^[\w ]*$/.test(query))
		return { matches: holds, flaw: "" };
	try {
		const run = runnerOf(new PatternCompiler(asUtf8(query)).steps);
		return { matches: name => holds(name) || run(asUtf8(folded(name))), flaw: "" };
	} catch (error) {
		return { matches: holds, flaw: error instanceof SyntaxError ? error.message : "it is too large" };
	}
}
