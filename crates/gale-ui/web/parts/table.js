// Tables that sort by any column, and show their first rows until asked for more.

import { h } from "../core/dom.js";
import { count } from "../core/format.js";
import { redraw } from "../core/screen.js";
import { button } from "./widgets.js";

/** @import { Child } from "../core/dom.js" */
/**
 * @template Row
 * @typedef {{title: string, value: (row: Row) => string | number | null, show?: (row: Row) => Child,
 *   isNumeric?: boolean, hint?: string}} Column
 */
/** @typedef {{sortBy?: string, isDescending: boolean, shown: number, order: Map<string, number>}} State */

const FIRST_ROWS = 25;
const MORE_ROWS = 500;
const collator = new Intl.Collator(undefined, { numeric: true });

/** @type {Map<string, State>} */
const states = new Map();

/**
 * @template Row
 * @param {string} title
 * @param {(row: Row) => string} value
 * @param {(row: Row) => Child} [show]
 * @returns {Column<Row>}
 */
export const text = (title, value, show) => ({ title, value, show });

/**
 * @template Row
 * @param {string} title
 * @param {(row: Row) => number | null} value
 * @param {(value: number, row: Row) => Child} [format]
 * @param {string} [hint]
 * @returns {Column<Row>}
 */
export function number(title, value, format = count, hint) {
  /** @param {Row} row */
  const show = (row) => {
    const found = value(row);
    return found === null ? count(null) : format(found, row);
  };
  return { title, value, show, isNumeric: true, hint };
}

/**
 * @template Row
 * @param {string} name Tells it from other tables, so that it keeps its order.
 * @param {Row[]} rows
 * @param {(row: Row) => string | number} keyOf
 * @param {(Column<Row> | false)[]} wanted The first heads each row.
 * @param {string} [largestFirst] The column by which it is sorted at first.
 */
export function table(name, rows, keyOf, wanted, largestFirst) {
  const columns = wanted.filter((column) => column !== false);
  const state = states.get(name) ?? { sortBy: largestFirst, isDescending: true, shown: FIRST_ROWS, order: new Map() };
  states.set(name, state);
  const keyed = rows.map((row) => ({ row, key: String(keyOf(row)) }));
  const sorting = columns.find(({ title }) => title === state.sortBy);
  // Rows must not move from under the pointer or the focus.
  if (document.querySelector(`[data-table="${name}"] tbody:is(:hover, :focus-within)`)) {
    keyed.sort((a, b) => (state.order.get(a.key) ?? rows.length) - (state.order.get(b.key) ?? rows.length));
  } else if (sorting) {
    keyed.sort((a, b) => compare(sorting.value(a.row), sorting.value(b.row)) * (state.isDescending ? -1 : 1));
  }
  state.order = new Map(keyed.map(({ key }, index) => [key, index]));

  const body = keyed.slice(0, state.shown).map(({ row, key }) =>
    h(
      "tr",
      { key },
      columns.map(({ value, show = value, isNumeric }, index) =>
        index
          ? h("td", { class: isNumeric && "numeric" }, show(row))
          : h("th", { scope: "row" }, h("div.name", {}, show(row))),
      ),
    ),
  );
  const hidden = rows.length - state.shown;
  const showMore = () => {
    state.shown += MORE_ROWS;
    redraw();
  };
  return [
    h(
      "div.scroller",
      {},
      h(
        "table",
        { "data-table": name },
        h(
          "thead",
          {},
          h(
            "tr",
            {},
            columns.map((column) => header(column, state)),
          ),
        ),
        h("tbody", {}, body),
      ),
    ),
    hidden > 0 && h("footer", {}, button(`Show ${count(Math.min(hidden, MORE_ROWS))} more`, showMore)),
  ];
}

/**
 * @param {string | number | null} a
 * @param {string | number | null} b
 */
const compare = (a, b) =>
  typeof a === "string" && typeof b === "string" ? collator.compare(a, b) : Number(a ?? -1) - Number(b ?? -1);

/**
 * @template Row
 * @param {Column<Row>} column
 * @param {State} state
 */
function header({ title, isNumeric = false, hint }, state) {
  const isSorted = title === state.sortBy;
  const sort = () => {
    Object.assign(state, { sortBy: title, isDescending: isSorted ? !state.isDescending : isNumeric });
    redraw();
  };
  const direction = isSorted && (state.isDescending ? "descending" : "ascending");
  return h(
    "th",
    { scope: "col", class: isNumeric && "numeric", "aria-sort": direction },
    title && button(title, sort, { title: hint }),
  );
}
