// Settings, with a filter.

import { h } from "../core/dom.js";
import { redraw } from "../core/screen.js";
import { table, text } from "./table.js";
import { card, empty, searchBox } from "./widgets.js";

/** @import { Config } from "../core/types.js" */

/** @type {Map<string, string>} */
const filters = new Map();

/**
 * @param {string} title
 * @param {Config} config
 */
export function configCard(title, config) {
  const all = Object.entries(config).map(([key, value]) => ({ key, value: JSON.stringify(value) }));
  if (!all.length) return card(title, empty("Nothing is set here"));
  const filter = filters.get(title) ?? "";
  const rows = all.filter(({ key, value }) => `${key} ${value}`.toLowerCase().includes(filter.trim().toLowerCase()));
  const content = table("config", rows, (row) => row.key, [
    text("Key", (row) => row.key),
    text(
      "Value",
      (row) => row.value,
      (row) => h("span.value", {}, row.value),
    ),
  ]);
  /** @param {string} typed */
  const change = (typed) => {
    filters.set(title, typed);
    redraw();
  };
  return card(
    title,
    rows.length ? content : empty("No setting matches"),
    searchBox("Filter settings", change, { value: filter }),
  );
}
