// Checkpoints, keyed state and watermarks, as they are now.

import { h } from "../core/dom.js";
import { age, bytes, count, latency, moment } from "../core/format.js";
import { topologyLink } from "../core/route.js";
import { number, table, text } from "./table.js";
import { callout, card, sentence, tiles } from "./widgets.js";

/** @import { Kept, State } from "../core/types.js" */

/** A checkpoint that has been under way for longer stands out. */
const SLOW_MS = 5000;

/** @param {number} ms */
const span = (ms) => (ms < 60_000 ? latency(ms / 1000) : age(ms / 1000));

/** @param {number} ms */
const lag = (ms) => (ms < 0 ? `${span(-ms)} ahead` : span(ms));

/** @param {Kept} kept */
function watermark({ eventTime, watermarkMs }) {
  if (watermarkMs === null) return eventTime ? (eventTime === "ended" ? "input ended" : "none yet") : count(null);
  // Events can be dated beyond any calendar.
  return Number.isNaN(new Date(watermarkMs).getTime()) ? count(watermarkMs) : moment(watermarkMs);
}

/** @param {State} state */
export function checkpointsCard({ checkpointed, checkpoints }) {
  const note = "In place of tuple trees, so there are no acks or complete latency";
  if (!checkpoints) {
    return checkpointed && card("Checkpoints", callout("warn", "Their coordinating worker is not reporting."), note);
  }
  const { latest, isIdle, ageMs, durationMs, writtenBytes, storedBytes, pendingMs, rollbacks, lastRollbackCause } =
    checkpoints;
  const isSlow = pendingMs !== null && pendingMs >= SLOW_MS;
  const content = [
    tiles([
      latest === null
        ? ["Latest", "none yet"]
        : ["Latest", `#${count(latest)}`, `stored ${span(ageMs)} ago${isIdle ? "; nothing has changed since" : ""}`],
      latest !== null && ["Duration", span(durationMs), "from start to commit"],
      latest !== null && ["Size", bytes(storedBytes), `${bytes(writtenBytes)} written by the latest`],
      isSlow && ["Under way for", h("span.alarming", {}, span(pendingMs)), "a bolt or the store is slow"],
      [
        "Rollbacks",
        h("span", { class: rollbacks > 0 && "notable" }, count(rollbacks)),
        "since the coordinating worker started",
      ],
    ]),
    lastRollbackCause && callout("plain", ["Last rollback: ", sentence(lastRollbackCause)]),
  ];
  return card("Checkpoints", content, note);
}

/**
 * @template {Kept} Row
 * @param {Row[]} rows
 * @param {boolean} isBrief Leaves out the watermark's date, for a table that is wide already.
 * @returns {(import("./table.js").Column<Row> | false)[]}
 */
export function keptColumns(rows, isBrief) {
  const hasState = rows.some((row) => row.stateKeys || row.stateBytes);
  const followsTime = rows.some((row) => row.eventTime);
  return [
    hasState && number("Keys", (row) => row.stateKeys, count, "As of the latest checkpoint"),
    hasState && number("State", (row) => row.stateBytes, bytes, "What is stored for those keys"),
    followsTime &&
      !isBrief && {
        title: "Watermark",
        value: (row) => row.watermarkMs,
        show: watermark,
        isNumeric: true,
        hint: "The event time up to which its input is complete",
      },
    followsTime && number("Behind", (row) => row.watermarkLagMs, lag, "From the watermark to the clock"),
  ];
}

/**
 * @param {string} name The topology's.
 * @param {State} state
 * @param {string} [only] One component.
 */
export function stateCard(name, { components }, only) {
  const rows = Object.entries(components)
    .filter(([id]) => id === (only ?? id))
    .map(([id, kept]) => ({ ...kept, id }));
  const component = text(
    "Component",
    (/** @type {(typeof rows)[number]} */ row) => row.id,
    ({ id }) => h("a", { href: topologyLink(name, { component: id }) }, id),
  );
  return (
    rows.length > 0 &&
    card(
      "State and event time",
      table("state", rows, (row) => row.id, [component, ...keptColumns(rows, false)]),
      rows.some((row) => row.stateKeys === null) && "Some executors are not reporting",
    )
  );
}
