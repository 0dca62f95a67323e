// What nimbus has found wrong, in its own words.

import { session } from "../core/api.js";
import { h } from "../core/dom.js";
import { capitalised, plural, since } from "../core/format.js";
import { topologyLink } from "../core/route.js";
import { clearLossesButton } from "./actions.js";
import { callout, linkButton, pill, sentence } from "./widgets.js";

/** @import { Child } from "../core/dom.js" */
/** @import { Problem, Topology } from "../core/types.js" */

const MOST_SHOWN = 4;
const DISMISSIBLE = ["loss", "undone"];

/** @type {(problem: Problem) => import("./widgets.js").Tone} */
const toneOf = ({ severity }) => (severity === "error" ? "bad" : "warn");

/**
 * A few words for a table or a graph.
 * @param {Problem} problem
 */
export const labelOf = ({ kind }) =>
  ({ loss: "incomplete", late: "late tuples", unspecified: "worker problem" })[kind] ?? kind.replaceAll("_", " ");

/**
 * One for each kind of problem.
 * @param {Problem[]} problems
 */
export const problemPills = (problems) =>
  [...new Map(problems.map((problem) => [labelOf(problem), toneOf(problem)]))].map(([label, tone]) =>
    pill(tone, label),
  );

/**
 * @param {Problem[]} problems
 * @param {(problem: Problem) => Child} [actionsOf] For a topology that has ended there are none, and no remedies.
 */
export function problemCallouts(problems, actionsOf) {
  const all = problems.map((problem) => {
    const [cause, ...quoted] = problem.cause.split("\n");
    // Java's stack traces name their cause first, and Python's last.
    if (quoted.length > 6) quoted.splice(2, quoted.length - 5, "…");
    const start = `${problem.kind === "loss" ? "Last at" : "Since"} ${since(problem.sinceUnixMs)}. `;
    const content = [
      sentence(capitalised(cause)),
      quoted.length > 0 && h("span.quote", {}, quoted.join("\n")),
      h("span.remedy", {}, start, actionsOf && sentence(problem.remedy)),
    ];
    return callout(toneOf(problem), content, actionsOf?.(problem));
  });
  const more = all.splice(MOST_SHOWN);
  return [all, more.length > 0 && h("details", {}, h("summary", {}, plural(more.length, "more problem")), more)];
}

/**
 * Everything that is wrong with a topology now, or only that which may concern one component.
 * @param {Topology} topology
 * @param {string} [only]
 */
export function verdicts({ summary, bottleneck }, only) {
  /** @param {string} component */
  const open = (component) => !only && component && linkButton("Inspect", topologyLink(summary.name, { component }));
  const problems = summary.health.filter(({ component }) => !component || component === (only ?? component));
  const isExplained = problems.some(({ kind }) => kind === "outage");
  return h(
    "div.verdicts",
    {},
    problemCallouts(problems, ({ kind, component }) =>
      DISMISSIBLE.includes(kind) ? session.mayAct && clearLossesButton(summary) : open(component),
    ),
    summary.status === "INACTIVE" && callout("info", "The topology is inactive: its spouts are not polled."),
    !isExplained &&
      bottleneck.component === (only ?? bottleneck.component) &&
      callout(bottleneck.component ? "warn" : "plain", sentence(bottleneck.text), open(bottleneck.component)),
  );
}
