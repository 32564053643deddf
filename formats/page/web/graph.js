// Draws the rows of the tree that are in view, root first, on a canvas that stays put as they scroll.

const ROW_HEIGHT = 19, GRAPH_MARGIN = 8;
const NARROWEST_FRAME = 0.6, NARROWEST_LABEL = 24, LABEL_PADDING = 4;

class Graph {
	/** @param {App} app */
	constructor(app) {
		this.app = app;
		this.scroller = byId("graph");
		this.canvas = /** @type {HTMLCanvasElement} */ (byId("canvas"));
		this.context = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
		this.width = 0;
		this.height = 0;
		/** @type {TreeNode | null} Under the pointer, or where the arrow keys have gone. */
		this.cursor = null;

		this.scroller.addEventListener("scroll", () => this.draw());
		this.scroller.addEventListener("focus", () => this.draw());
		this.scroller.addEventListener("blur", () => this.cursor ? this.point(null, 0, 0) : this.draw());
		new ResizeObserver(() => this.draw()).observe(this.scroller);
		this.canvas.addEventListener("mousemove", event =>
			this.point(this.nodeAt(event.offsetX, event.offsetY), event.clientX, event.clientY));
		this.canvas.addEventListener("mouseleave", () => this.point(null, 0, 0));
		this.canvas.addEventListener("click", event => {
			const node = this.nodeAt(event.offsetX, event.offsetY);
			if (node)
				app.zoomTo(node);
		});
	}

	/**
	 * Where a node is on the canvas. Ancestors of the zoomed node fill the width.
	 * @param {TreeNode} node
	 */
	boxOf(node) {
		const { zoom } = this.app, scale = this.width / zoom.width, fills = node.depth <= zoom.depth;

		return {
			x: fills ? 0 : (node.left - zoom.left) * scale,
			y: GRAPH_MARGIN + node.depth * ROW_HEIGHT - this.scroller.scrollTop,
			width: fills ? this.width : node.width * scale,
		};
	}

	/** @param {number} y */
	depthAt(y) {
		return Math.floor((y + this.scroller.scrollTop - GRAPH_MARGIN) / ROW_HEIGHT);
	}

	/**
	 * @param {number} x
	 * @param {number} y
	 */
	nodeAt(x, y) {
		const { zoom, tree } = this.app, depth = this.depthAt(y);
		const at = zoom.left + x / this.width * zoom.width;
		/** @type {TreeNode | undefined} */
		let node = zoom.path()[Math.min(depth, zoom.depth)];

		while (node && node.depth < depth)
			node = tree.childrenOf(node).find(child => child.left <= at && at < child.left + child.width);
		return node?.width ? node : null;
	}

	/**
	 * Moves the cursor, with the tooltip at a point of the window.
	 * @param {TreeNode | null} node
	 * @param {number} x
	 * @param {number} y
	 */
	point(node, x, y) {
		if (node !== this.cursor) {
			this.cursor = node;
			this.canvas.style.cursor = node ? "pointer" : "";
			this.app.table.hover(node?.name ?? 0);
			fillTooltip(this.app, node);
			this.draw();
		}
		if (node)
			placeTooltip(x, y);
	}

	/** @param {string} key An arrow. */
	move(key) {
		const { tree, zoom } = this.app, from = this.cursor ?? zoom, to = from.depth < zoom.depth
			? zoom.path().slice(from.depth + 1, from.depth + 2) : tree.childrenOf(from);
		const siblings = from.parent && from.depth > zoom.depth ? tree.childrenOf(from.parent) : [from];
		const target = {
			ArrowUp: from.parent,
			ArrowDown: to.reduce((a, b) => b.width > a.width ? b : a, to[0]),
			ArrowLeft: siblings[siblings.indexOf(from) - 1],
			ArrowRight: siblings[siblings.indexOf(from) + 1],
		}[key] ?? from;

		this.moveTo(target);
	}

	/** @param {TreeNode} target */
	moveTo(target) {
		this.reveal(target.depth);
		const box = this.boxOf(target), corner = this.canvas.getBoundingClientRect();
		this.point(target, corner.left + box.x, corner.top + box.y + ROW_HEIGHT / 2);
	}

	/**
	 * Scrolls a row into view, with some of what is below it.
	 * @param {number} depth
	 */
	reveal(depth) {
		if (depth <= this.depthAt(0) || depth >= this.depthAt(this.height) - 1)
			this.scroller.scrollTop = depth * ROW_HEIGHT - this.height / 3;
	}

	/** Sizes and clears the canvas. */
	prepare() {
		const { app } = this, extent = byId("extent");
		const rows = app.tree.deepestIn(app.zoom) + 1;

		this.height = this.scroller.clientHeight;
		extent.style.height = `${Math.max(this.height, rows * ROW_HEIGHT + 2 * GRAPH_MARGIN)}px`;
		this.width = extent.clientWidth;
		prepareCanvas(this.canvas, this.width, this.height);
	}

	draw() {
		const { zoom } = this.app;

		this.prepare();
		if (!zoom.width)
			return;
		const first = this.depthAt(0), last = this.depthAt(this.height);
		zoom.path().slice(Math.max(first, 0), last + 1).forEach(node => this.drawNode(node));
		for (let row = [zoom], depth = zoom.depth + 1; row.length && depth <= last; depth++) {
			/** @type {TreeNode[]} */
			const next = [];
			for (const node of row)
				this.drawChildren(node, depth >= first, next);
			row = next;
		}
		const marked = this.cursor ?? (this.scroller.matches(":focus-visible") && zoom);
		if (marked) {
			const { x, y, width } = this.boxOf(marked);
			this.context.globalAlpha = 1;
			this.context.strokeStyle = this.app.palette.text;
			this.context.strokeRect(x + 0.5, y - 0.5, Math.max(width - 1, 1), ROW_HEIGHT);
		}
	}

	/**
	 * Runs of children that are too narrow to tell apart become one faint bar, lest the gap be
	 * taken for the parent's own time.
	 * @param {TreeNode} parent
	 * @param {boolean} inView
	 * @param {TreeNode[]} wide Gets the others.
	 */
	drawChildren(parent, inView, wide) {
		const { tree, zoom, palette } = this.app, scale = this.width / zoom.width;
		const children = tree.childrenOf(parent);

		for (let i = 0; i < children.length; i++) {
			const first = children[i];
			if (first.width * scale >= NARROWEST_FRAME) {
				wide.push(first);
				if (inView)
					this.drawNode(first);
				continue;
			}
			while (i + 1 < children.length && children[i + 1].width * scale < NARROWEST_FRAME)
				i++;
			const width = (children[i].left + children[i].width - first.left) * scale;
			if (inView && width >= NARROWEST_FRAME) {
				const { x, y } = this.boxOf(first);
				this.context.globalAlpha = 0.7;
				this.context.fillStyle = palette.neutral;
				this.context.fillRect(x, y, width, ROW_HEIGHT - 1);
			}
		}
	}

	/** @param {TreeNode} node */
	drawNode(node) {
		const { context } = this, { choice, zoom, palette, picked } = this.app;
		const { x, y, width } = this.boxOf(node), matches = picked?.[node.name];
		const faded = picked ? !matches : node.depth < zoom.depth;

		context.globalAlpha = faded ? 0.4 : 1;
		context.fillStyle = matches && !choice.isDiff ? palette.match : palette.ofNode(choice, node);
		context.fillRect(x, y, width > 3 ? width - 1 : width, ROW_HEIGHT - 1);
		if (matches && choice.isDiff) {
			context.fillStyle = palette.match;
			context.fillRect(x, y + ROW_HEIGHT - 4, width, 3);
		}
		if (width >= NARROWEST_LABEL) {
			context.globalAlpha = faded ? 0.7 : 1;
			context.fillStyle = palette.text;
			context.fillText(this.fit(this.app.nameOf(node), width - 2 * LABEL_PADDING),
				x + LABEL_PADDING, y + ROW_HEIGHT / 2);
		}
	}

	/**
	 * Gives up the package, then the class, then the end of the name.
	 * @param {string} name
	 * @param {number} room
	 */
	fit(name, room) {
		const widthOf = (/** @type {string} */ text) => this.context.measureText(text).width;
		const [short] = splitName(name = name.slice(0, 1000));
		const last = /^[^(<[]*(?:\.|::)(.{3,})$/.exec(short)?.[1] ?? short;
		const whole = [name, short, last].find(text => widthOf(text) <= room);

		if (whole !== undefined)
			return whole;
		const letters = [...last];
		let kept = Math.floor(letters.length * room / widthOf(last));
		while (kept > 0 && widthOf(`${letters.slice(0, kept).join("")}…`) > room)
			kept--;
		return kept > 1 ? `${letters.slice(0, kept).join("")}…` : "";
	}
}
