// A topology that has ended: its outcome, its final counts, and what led there.

import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { age, since } from "../core/format.js";
import { link } from "../core/route.js";
import { errorCards } from "../parts/errors.js";
import { problemCallouts } from "../parts/health.js";
import { number, table, text } from "../parts/table.js";
import { fetchTimeline, outcomePill, timelineCard } from "../parts/timeline.js";
import { card, empty, heading, linkButton } from "../parts/widgets.js";

/** @import { Ending, Fault } from "../core/types.js" */

/** @param {string} name A name, or an id. */
export async function loadEnded(name) {
  /** @type {Ending & {errors: Fault[]}} */
  const ending = await get("ui/ended", { name });
  const timeline = await fetchTimeline(ending.id);
  const counts = () =>
    table("final", ending.components, (row) => row.id, [
      text("Component", (row) => row.id),
      number("Emitted", (row) => row.emitted),
      number("Executed", (row) => row.executed),
      number("Acked", (row) => row.acked),
      number("Failed", (row) => row.failed),
    ]);
  return () => [
    heading({
      trail: [["Cluster", link("")]],
      title: ending.name,
      badge: outcomePill(ending),
      facts: [`ended at ${since(ending.endedUnixMs)}`, `ran for ${age(ending.uptimeSeconds)}`, ending.id],
      actions: linkButton(`Logs of ${ending.name}`, link("logs", { name: ending.id })),
    }),
    ending.health.length > 0 && h("div.verdicts", {}, problemCallouts(ending.health)),
    card("Final counts", ending.components.length ? counts() : empty("No worker ever reported")),
    timelineCard(timeline, false),
    ending.errors.length > 0 && errorCards(ending, ending.errors, false),
  ];
}
