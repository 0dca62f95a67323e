// How far Kafka spouts are behind. It comes from the brokers, so it stays current while workers are down.

import { get } from "../core/api.js";
import { count } from "../core/format.js";
import { redraw } from "../core/screen.js";
import { messageOf } from "./dialog.js";
import { number, table, text } from "./table.js";
import { callout, card, sentence } from "./widgets.js";

/** @typedef {{topic: string, partition: number, committed: number | null, end: number, lag: number}} Partition */

export class Lag {
  /** @type {{component: string, partitions: Partition[], error: string | null}[]} */
  #spouts = [];
  #isAsking = false;

  /**
   * Returns at once, so that a broker which is slow to answer does not hold up the page.
   * @param {string} name The topology's.
   */
  refresh(name) {
    if (this.#isAsking) return;
    this.#isAsking = true;
    get("ui/lag", { name })
      .catch((error) => this.#spouts.map(({ component }) => ({ component, partitions: [], error: messageOf(error) })))
      .then((spouts) => {
        [this.#spouts, this.#isAsking] = [spouts, false];
        redraw();
      });
  }

  /** @param {string} [only] One spout. */
  view(only) {
    const spouts = this.#spouts.filter(({ component }) => component === (only ?? component));
    const rows = spouts.flatMap(({ component, partitions }) =>
      partitions.map((partition) => ({ ...partition, component })),
    );
    const total = rows.reduce((sum, { lag }) => sum + lag, 0);
    return (
      spouts.length > 0 &&
      card(
        "Kafka lag",
        [
          spouts.map(
            ({ component, error }) =>
              error && callout("warn", sentence(`The lag of \`${component}\` is not known: ${error}`)),
          ),
          rows.length > 0 &&
            table(
              "lag",
              rows,
              (row) => JSON.stringify([row.component, row.topic, row.partition]),
              [
                text("Topic", (row) => row.topic),
                !only && text("Spout", (row) => row.component),
                number("Partition", (row) => row.partition),
                number("Committed offset", (row) => row.committed),
                number("End offset", (row) => row.end),
                number("Lag", (row) => row.lag),
              ],
              "Lag",
            ),
        ],
        rows.length > 0 && `${count(total)} behind in all`,
      )
    );
  }
}
