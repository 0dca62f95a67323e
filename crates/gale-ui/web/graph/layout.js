// Lays out an acyclic graph in columns, from left to right, with few crossings.

/** The least size of a node. */
export const NODE = { width: 196, height: 84 };
const COLUMN_GAP = 108;
const LABEL_ROOM = 64;
const ROW_GAP = 20;
const MARGIN = 28;
const LANE_HEIGHT = 4;
const SWEEPS = 6;

/** @typedef {{x: number, y: number}} Point */
/** @typedef {{from: string, to: string, path: string, label: Point}} Edge */
/** @typedef {{width: number, height: number, nodes: Map<string, Point>, edges: Edge[]}} Layout */
/**
 * A node, or the lane in which one node's edges pass a column. `y` is its middle.
 * @typedef {{column: number, y: number, height: number, before: Slot[], after: Slot[]}} Slot
 */

/**
 * @param {Map<string, string[]>} sources Each node, and those that it reads.
 * @returns {Layout}
 */
export function layOut(sources, size = NODE) {
  /** @param {number} column */
  const left = (column) => MARGIN + column * (size.width + COLUMN_GAP);
  /** @type {Slot[][]} */
  const columns = [];
  /** @type {(column: number, height: number) => Slot} */
  const addSlot = (column, height) => {
    const slot = { column, y: 0, height, before: [], after: [] };
    (columns[column] ??= []).push(slot);
    return slot;
  };
  /** @type {(left: Slot, right: Slot) => Slot} */
  const join = (left, right) => {
    left.after.push(right);
    right.before.push(left);
    return right;
  };
  /** Each node's own slot, and then its lanes. */
  const runs = new Map([...depths(sources)].map(([id, depth]) => [id, [addSlot(depth, size.height)]]));
  /** @type {(id: string) => Slot[]} */
  const runOf = (id) => runs.get(id) ?? [];

  const routes = [...sources].flatMap(([to, all]) =>
    all.map((from) => {
      const [run, [target]] = [runOf(from), runOf(to)];
      const length = target.column - run[0].column;
      while (run.length < length) run.push(join(run[run.length - 1], addSlot(run[0].column + run.length, LANE_HEIGHT)));
      return { from, to, slots: [...run.slice(0, length), join(run[length - 1], target)] };
    }),
  );
  const height = arrange(columns);
  return {
    width: left(columns.length) - COLUMN_GAP + MARGIN,
    height,
    nodes: new Map([...runs].map(([id, [{ column, y }]]) => [id, { x: left(column), y: y - size.height / 2 }])),
    edges: routes.map(({ from, to, slots }) => ({ from, to, ...trace(slots, left) })),
  };
}

/**
 * The length of the longest path to each node.
 * @param {Map<string, string[]>} sources
 */
function depths(sources) {
  /** @type {Map<string, number>} */
  const known = new Map();
  /** @type {(id: string) => number} */
  const depth = (id) => {
    const found = known.get(id) ?? 1 + Math.max(-1, ...(sources.get(id) ?? []).map(depth));
    known.set(id, found);
    return found;
  };
  [...sources.keys()].forEach(depth);
  return known;
}

/**
 * Draws each slot towards its neighbours, in sweeps to the left and right. Returns the height of the whole.
 * @param {Slot[][]} columns
 */
function arrange(columns) {
  columns.forEach(separate);
  for (let sweep = 0; sweep <= SWEEPS; sweep++) {
    const isRightward = sweep % 2 === 0;
    for (const column of isRightward ? columns : [...columns].reverse()) {
      for (const slot of column) {
        const neighbours = isRightward ? slot.before : slot.after;
        if (neighbours.length) slot.y = neighbours.reduce((sum, { y }) => sum + y, 0) / neighbours.length;
      }
      separate(column.sort((a, b) => a.y - b.y));
    }
  }
  const all = columns.flat();
  const top = all.reduce((least, { y, height }) => Math.min(least, y - height / 2), Infinity);
  all.forEach((slot) => (slot.y = Math.round(slot.y - top + MARGIN)));
  return all.reduce((most, { y, height }) => Math.max(most, y + height / 2), 0) + MARGIN;
}

/**
 * Moves a column's slots as little as keeps them apart: those that collide become a block around their mean.
 * @param {Slot[]} column
 */
function separate(column) {
  /** @type {{members: [Slot, number][], shifts: number}[]} */
  const blocks = [];
  /** @type {(block: (typeof blocks)[number]) => number} */
  const shift = (block) => block.shifts / block.members.length;
  let stacked = 0;
  for (const slot of column) {
    const offset = stacked + slot.height / 2;
    stacked += slot.height + ROW_GAP;
    let block = { members: [/** @type {[Slot, number]} */ ([slot, offset])], shifts: slot.y - offset };
    while (blocks.length && shift(blocks[blocks.length - 1]) > shift(block)) {
      const [above] = blocks.splice(-1);
      above.members.push(...block.members);
      block = { members: above.members, shifts: above.shifts + block.shifts };
    }
    blocks.push(block);
  }
  for (const block of blocks) block.members.forEach(([slot, offset]) => (slot.y = shift(block) + offset));
}

/**
 * A curve through an edge's slots. A node's only input has its label in front of the node, where it cannot be taken
 * for another's. Other labels are on the last bend, which no two edges share.
 * @param {Slot[]} slots
 * @param {(column: number) => number} left Where a column starts.
 */
function trace(slots, left) {
  const [previous, target] = slots.slice(-2);
  const isOnly = target.before.length === 1 && previous.y !== target.y;
  const bends = slots.slice(1).map((slot, index) => {
    const [start, from] = [left(slot.column) - COLUMN_GAP, slots[index].y];
    const end = left(slot.column) - (slot === target && isOnly ? LABEL_ROOM : 0);
    const middle = (start + end) / 2;
    return `${start} ${from} C${middle} ${from} ${middle} ${slot.y} ${end} ${slot.y}`;
  });
  const x = left(target.column);
  const label = isOnly
    ? { x: x - 4 - LABEL_ROOM / 2, y: target.y }
    : { x: x - COLUMN_GAP / 2, y: (previous.y + target.y) / 2 };
  return { path: `M${bends.join(" L")} H${x}`, label };
}
