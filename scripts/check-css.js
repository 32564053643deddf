// usage: node check-css.js FILE...
// Checks syntax, and that each declaration is one that CSS defines.
const fs = require("fs");
const css = require("css-tree");

for (const path of process.argv.slice(2)) {
	/** @type {(line: number, text: string) => void} */
	const complain = (line, text) => {
		console.error(`${path}:${line}: ${text}`);
		process.exitCode = 1;
	};
	const tree = css.parse(fs.readFileSync(path, "utf8"),
		{ positions: true, onParseError: error => complain(error.line, error.message) });

	css.walk(tree, { visit: "Declaration", enter(node) {
		// A variable's value is known only in the page, and CSSTree lacks the newer functions.
		const isOpen = node.property.startsWith("--") || /\b(var|clamp|min|max)\(/.test(css.generate(node.value));
		const { error } = css.lexer.matchDeclaration(node);

		if (error && (!isOpen || error.name === "SyntaxReferenceError"))
			complain(node.loc.start.line, error.message);
	} });
}
