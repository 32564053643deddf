// Self and total values by name, of the samples in a node of the tree.

class Ranking {
	/**
	 * @param {Tree} tree
	 * @param {TreeNode} node
	 */
	constructor(tree, node) {
		const size = tree.profile.texts.length;
		const columns = () => ({ value: new Float64Array(size), old: new Float64Array(size) });

		this.self = columns();
		this.total = columns();
		/** The kind that most of the name's frames have. */
		this.kinds = new Uint8Array(size);
		/** A class counts for the code that allocated it, or waited for it. */
		this.selfByKind = new Float64Array(KINDS.length);
		this.chooseKinds(tree.profile, this.sum(tree, node));
	}

	/**
	 * Returns the width of each frame.
	 * @param {Tree} tree
	 * @param {TreeNode} node
	 */
	sum(tree, node) {
		const { kinds, stacks: { names, frames, parents, ends, count } } = tree.profile;
		const { counted, choice: { self } } = tree, { ending, total } = tree.sumsIn(node);
		const frameWidths = new Float64Array(kinds.length), { width, value, old } = total, endings = ending.width;
		const { value: selfValues, old: selfOlds } = this.self, { value: totalValues, old: totalOlds } = this.total;
		const { value: ownValue, old: ownOld } = self, { selfByKind } = this;

		for (let at = 1; at < count; at++) {
			if (width[at] === 0) {
				at = ends[at] - 1;
				continue;
			}
			const name = names[at];
			if (counted[at] === 1) {
				totalValues[name] += value[at];
				if (old)
					totalOlds[name] += old[at];
				frameWidths[frames[at]] += width[at];
			}
			if (endings[at] !== 0) {
				const kind = kinds[frames[at]];
				selfValues[name] += ownValue[at];
				if (ownOld)
					selfOlds[name] += ownOld[at];
				selfByKind[kind === CLASS_KIND ? kinds[frames[parents[at]]] : kind] += endings[at];
			}
		}
		return frameWidths;
	}

	/**
	 * @param {Profile} profile
	 * @param {Float64Array} frameWidths
	 */
	chooseKinds({ names, kinds }, frameWidths) {
		const widths = new Float64Array(this.kinds.length * KINDS.length);

		frameWidths.forEach((width, frame) => {
			const name = names[frame], row = name * KINDS.length;
			widths[row + kinds[frame]] += width;
			if (widths[row + kinds[frame]] > widths[row + this.kinds[name]])
				this.kinds[name] = kinds[frame];
		});
	}

	/**
	 * @param {number} name
	 * @returns {[self: Amount, total: Amount]}
	 */
	amountsOf(name) {
		const { self, total } = this;
		return [{ value: self.value[name], old: self.old[name] }, { value: total.value[name], old: total.old[name] }];
	}
}
