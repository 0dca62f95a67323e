// What has happened, and how topologies have ended.

import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { age, capitalised, count, moment } from "../core/format.js";
import { topologyLink } from "../core/route.js";
import { problemPills } from "./health.js";
import { number, table, text } from "./table.js";
import { card, empty, pill, sentence } from "./widgets.js";

/** @import { Ending, Timeline } from "../core/types.js" */

const MOST_EVENTS = 1000;

/** @type {Record<string, import("./widgets.js").Tone>} */
const TONES = { problem: "bad", resolved: "good", restart: "warn", rollback: "warn", command: "info" };

/**
 * @param {string} [topology] An id, or a name for all that have had it.
 * @returns {Promise<Timeline>}
 */
export const fetchTimeline = (topology, limit = MOST_EVENTS) => get("v1/events", { topology, limit });

/**
 * @param {Timeline} timeline
 * @param {boolean} isOfCluster
 */
export function timelineCard({ events }, isOfCluster) {
  const rows = events.map((event, index) => ({ ...event, index })).reverse();
  const content = table("events", rows, (row) => `${row.unixMs} ${row.topologyId} ${row.text}`, [
    { title: "Time", value: (row) => row.index, show: (row) => moment(row.unixMs) },
    isOfCluster &&
      text(
        "Topology",
        (row) => row.topologyName ?? "",
        ({ topologyName: name }) => (name ? h("a", { href: topologyLink(name, { tab: "events" }) }, name) : "–"),
      ),
    text(
      "Kind",
      (row) => row.kind,
      ({ kind }) => pill(TONES[kind] ?? "plain", kind),
    ),
    text(
      "Event",
      (row) => row.text,
      (row) =>
        h(
          "span.prose",
          {},
          sentence(capitalised(row.text)),
          row.repeats > 0 && ` (${count(row.repeats + 1)} times, until ${moment(row.lastUnixMs)})`,
        ),
    ),
  ]);
  const note = rows.length < MOST_EVENTS ? "The last seven days" : sentence("The latest. `gale events` has more");
  return card("Events", rows.length ? content : empty("Nothing has happened in the last seven days"), note);
}

/** @param {Ending} ending */
export const outcomePill = ({ outcome }) =>
  outcome === "abandoned"
    ? pill("bad", "Removed without draining")
    : pill(outcome === "finished" ? "good" : "plain", capitalised(outcome));

/** @param {Ending[]} ended Oldest first. */
export const endedCard = (ended) =>
  ended.length > 0 &&
  card(
    "Recently ended",
    table("ended", ended.toReversed(), (row) => row.id, [
      text(
        "Name",
        (row) => row.name,
        ({ id, name }) => h("a", { href: topologyLink(id) }, name),
      ),
      text(
        "Outcome",
        (row) => row.outcome,
        (row) => h("span.controls", {}, outcomePill(row), problemPills(row.health)),
      ),
      number("Ended", (row) => row.endedUnixMs, moment),
      number("Ran for", (row) => row.uptimeSeconds, age),
      text("Owner", (row) => row.owner || "–"),
    ]),
  );
