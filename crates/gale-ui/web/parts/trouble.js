// What is slow or failing, in words.

import { session } from "../core/api.js";
import { h } from "../core/dom.js";
import { address, moment, percent, plural, rate } from "../core/format.js";
import { topologyLink } from "../core/route.js";
import { workerLogLink } from "../logs/links.js";
import { number, table, text } from "./table.js";
import { callout, card, empty, linkButton, meter, sentence } from "./widgets.js";

/** @import { Fault, Figures, Measured, Topology } from "../core/types.js" */

const MOST_NAMED = 3;

/** @param {string} words */
const capitalised = (words) => sentence(words.charAt(0).toUpperCase() + words.slice(1));

/** @param {string[]} problems */
export const problemCallouts = (problems) => [
  problems.slice(0, MOST_NAMED).map((problem) => callout("bad", capitalised(problem))),
  problems.length > MOST_NAMED &&
    callout(
      "bad",
      h(
        "details",
        {},
        h("summary", {}, plural(problems.length - MOST_NAMED, "more problem")),
        problems.slice(MOST_NAMED).map((problem) => h("p", {}, capitalised(problem))),
      ),
    ),
];

/**
 * Everything that holds a topology back now, or only that which concerns one component.
 * @param {Topology} topology
 * @param {string} [only]
 */
export function verdicts({ summary, bottleneck, present, errors }, only) {
  /** @param {string} component */
  const open = (component) => !only && component && linkButton("Inspect", topologyLink(summary.name, { component }));
  const latest = new Map(
    errors.filter(({ isRecent }) => isRecent).map(({ component, message }) => [component, message]),
  );
  const ailing = present.components
    .map((now) => ({ ...now, ailment: ailmentOf(now, present.spanSecs) ?? (latest.has(now.id) && "reports errors") }))
    .filter(({ id, ailment }) => ailment && id === (only ?? id))
    .sort((a, b) => b.failed - a.failed)
    .slice(0, MOST_NAMED)
    .sort((a, b) => a.id.localeCompare(b.id));
  return h(
    "div.verdicts",
    {},
    problemCallouts(summary.problems),
    summary.undone && callout("warn", ["The last change was undone: ", sentence(summary.undone)]),
    summary.losses.length > 0 && callout("warn", ["Results may be incomplete: ", sentence(summary.losses.join("; "))]),
    summary.status === "INACTIVE" && callout("info", "The topology is inactive: its spouts are not polled."),
    bottleneck.component === (only ?? bottleneck.component) &&
      callout(bottleneck.component ? "warn" : "plain", sentence(bottleneck.text), open(bottleneck.component)),
    ailing.map(({ id, ailment }) =>
      callout(
        "bad",
        [h("code", {}, id), ` ${ailment}.`, latest.has(id) && h("span.quote", {}, latest.get(id))],
        open(id),
      ),
    ),
  );
}

/**
 * A spout is not blamed for the tuples that a bolt fails.
 * @param {Measured} now
 * @param {number} spanSecs
 */
function ailmentOf({ inputs, failed, acked, timedOut, lost }, spanSecs) {
  if (inputs.length > 0 && failed > 0) {
    const share = failed / (failed + acked);
    return `fails ${share < 0.01 ? "under 1%" : percent(share)} of its tuples, ${rate(failed / spanSecs)}`;
  }
  const fates = [
    timedOut > 0 && `${plural(timedOut, "tuple")} time out`,
    lost > 0 && `${plural(lost, "tuple")} lost with a worker`,
  ];
  return timedOut + lost > 0 ? `had ${fates.filter(Boolean).join(" and ")} in the last ten seconds` : null;
}

/**
 * @param {Topology} topology
 * @param {Fault[]} errors Oldest first.
 */
export function errorsCard({ summary }, errors) {
  const items = errors.map(({ component, task, unixMs, message, worker }) =>
    h(
      "li",
      { key: `${task} ${unixMs} ${message}` },
      h(
        "p.facts",
        {},
        h("a", { href: topologyLink(summary.name, { component }) }, component),
        h("span", {}, `task ${task}`),
        h("time", {}, moment(unixMs)),
        session.isAdmin && h("a", { href: workerLogLink(summary, worker) }, `Log of ${address(worker)}`),
      ),
      h("pre", {}, message),
    ),
  );
  const none = empty("No errors", "An error that a spout or bolt returns or reports appears here, as does a panic.");
  return card("Errors", items.length ? h("ol.errors", {}, items.reverse()) : none, items.length > 0 && "Newest first");
}

/**
 * Why tuples failed over the window.
 * @param {Topology} topology
 * @param {Figures} figures
 * @param {string} [spout] The one spout whose tuples matter.
 */
export function failuresCard({ summary: { name }, components }, { subject, components: measured }, spout) {
  const reached = downstream(components, spout);
  const bolts = measured.filter(({ id, inputs }) => inputs.length > 0 && (!spout || reached.has(id)));
  const causes = [
    ...bolts.map(({ id, failed }) => ({ cause: "Failed by ", component: id, amount: failed })),
    { cause: "Timed out", component: "", amount: subject.timedOut },
    { cause: "Lost with a worker or connection", component: "", amount: subject.lost },
  ].filter(({ component, amount }) => amount > 0 || !component);
  const total = causes.reduce((sum, { amount }) => sum + amount, 0);
  const content = table(
    "failures",
    causes,
    (row) => row.cause + row.component,
    [
      text(
        "Cause",
        (row) => row.cause + row.component,
        ({ cause, component }) => [cause, component && h("a", { href: topologyLink(name, { component }) }, component)],
      ),
      number("Tuples", (row) => row.amount),
      number(
        "Share",
        (row) => row.amount / total,
        (share) => meter(share, percent(share)),
      ),
    ],
    "Tuples",
  );
  return card(
    "Failures",
    total ? content : empty("No tuple failed in this window"),
    spout && total > 0 && "A bolt's count is of all that it reads",
  );
}

/**
 * @param {Topology["components"]} components
 * @param {string} [source]
 */
function downstream(components, source) {
  const reached = new Set([source]);
  for (const id of reached) {
    for (const reader of components)
      if (reader.inputs.some(({ component }) => component === id)) reached.add(reader.id);
  }
  return reached;
}
