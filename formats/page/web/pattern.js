// What a search looks for, by the rules of cli/report/pattern.c: plain text, and a POSIX extended regular
// expression if it is one. JavaScript's own dialect differs, so the expression is translated.

/** @type {Record<string, string>} */
const NAMED_CLASSES = {
	alnum: "0-9A-Za-z", alpha: "A-Za-z", blank: " \\t", cntrl: "\\0-\\x1f\\x7f", digit: "0-9", graph: "!-~",
	lower: "a-z", print: " -~", punct: "!-/:-@\\[-`{-~", space: " \\t-\\r", upper: "A-Z", xdigit: "0-9A-Fa-f",
};
/** @type {Record<string, string>} */
const CLASS_ESCAPES = {
	d: "[0-9]", D: "[^0-9]", w: "\\w", W: "\\W", s: `[${NAMED_CLASSES.space}]`, S: `[^${NAMED_CLASSES.space}]`,
};
/** @type {Record<string, string>} */
const ANCHORS = {
	"^": "^", "$": "$", "\\b": "\\b", "\\B": "\\B", "\\<": "\\b(?=\\w)", "\\>": "\\b(?!\\w)", "\\`": "^", "\\'": "$",
};
const PATTERN_TOKENS = /\(\?:|\\[^]|\[(?=(\^?]?))\1(?:\[:[^]*?:]|[^\]])*]|\{\d*,?\d*}|[^]/g;
const MAX_COPIES = 1000, MAX_NESTING = 50;
const BRACKET_ITEMS = /\[:([^]*?):]|\\([dws])|([^])-([^])|[^]/g;

/**
 * The command matches bytes.
 * @param {string} text
 */
function asUtf8(text) {
	return /^[\0-\x7f]*$/.test(text) ? text
		: Array.from(new TextEncoder().encode(text), byte => String.fromCharCode(byte)).join("");
}

/** @param {string} byte */
function literal(byte) {
	return `\\x${byte.charCodeAt(0).toString(16).padStart(2, "0")}`;
}

/** @param {string} token */
function translateBrackets(token) {
	const negation = token[1] === "^" ? "^" : "";
	const items = token.slice(1 + negation.length, -1).replace(BRACKET_ITEMS, (item, name, escape, first, last) => {
		if (name !== undefined && !Object.keys(NAMED_CLASSES).includes(name))
			throw new SyntaxError(item);
		if (name || escape)
			return escape === "w" ? "\\w" : NAMED_CLASSES[name ?? (escape === "d" ? "digit" : "space")];
		return first ? `${literal(first)}-${literal(last)}` : literal(item);
	});
	return `[${negation}${items}]`;
}

/** @param {string} token */
function translateAtom(token) {
	if (["\\", "[", "{"].includes(token))
		throw new SyntaxError(token);
	if (token[0] === "\\")
		return CLASS_ESCAPES[token[1]] ?? (/[1-9]/.test(token) ? `(?:${token})` : literal(token[1]));
	return token[0] === "[" ? translateBrackets(token) : token === "." ? "[^]" : literal(token);
}

/** @param {string[]} tokens */
function isTooLarge(tokens) {
	/** @type {number[]} */
	const starts = [];
	let atoms = 0, last = 0, copies = 0;

	for (const token of tokens) {
		if (/^[*?+{]/.test(token)) {
			const added = Math.max(atoms - last, 1) * Math.max(Number(token === "+"), ...(token.match(/\d+/g) ?? []).map(Number));
			copies += added;
			atoms += added;
		} else if (token[0] !== "(") {
			last = token === ")" && starts.length ? starts.pop() ?? 0 : atoms++;
		} else if (starts.push(atoms) > MAX_NESTING) {
			return true;
		}
	}
	return copies > MAX_COPIES;
}

/**
 * Throws a SyntaxError for what the command refuses.
 * @param {string} posix
 */
function translatePattern(posix) {
	/** @type {number[]} Where each open group starts. */
	const groups = [];
	const tokens = posix.match(PATTERN_TOKENS) ?? [];
	let source = "", atom = -1;

	if (isTooLarge(tokens))
		throw new SyntaxError(posix);
	for (const token of tokens) {
		const start = source.length;

		if (/^([*+?]|\{.*})$/.test(token)) {
			if (atom < 0 || token === "{}")
				throw new SyntaxError(token);
			source = `${source.slice(0, atom)}(?:${source.slice(atom)})${token.replace("{,", "{0,")}`;
		} else if (token === ")" && groups.length) {
			source += token;
			atom = groups.pop() ?? 0;
		} else if (token[0] === "(" || token === "|" || token in ANCHORS) {
			if (token[0] === "(")
				groups.push(start);
			source += ANCHORS[token] ?? token[0];
			atom = -1;
		} else {
			source += translateAtom(token);
			atom = start;
		}
	}
	return new RegExp(source);
}

/**
 * @param {string} query
 * @param {boolean} heedsCase Otherwise it does only if the query has capitals.
 * @returns {(name: string) => boolean}
 */
function matcherFor(query, heedsCase) {
	const isBlind = !heedsCase && !/(?<!\\)\p{Lu}|\[:upper:\]/u.test(query);
	const folded = (/** @type {string} */ name) => isBlind ? name.toLowerCase() : name;
	const holds = (/** @type {string} */ name) => name.includes(query) || folded(name).includes(query);

	if (/^\[[^\]]*]$/.test(query))
		return holds;
	try {
		const regex = translatePattern(asUtf8(query));
		return name => holds(name) || regex.test(asUtf8(folded(name)));
	} catch {
		return holds;
	}
}
