// One spout or bolt, and one of its executors.

import { ApiError, get, session } from "../core/api.js";
import { address, age, plural, tasks } from "../core/format.js";
import { link, topologyLink } from "../core/route.js";
import { workerLogLink } from "../logs/links.js";
import { restartButton, scaleButton } from "../parts/actions.js";
import { charts } from "../parts/chart.js";
import { configCard } from "../parts/config.js";
import { errorCards, failuresCard } from "../parts/errors.js";
import { executorsCard, presentCall } from "../parts/executors.js";
import { chosenWindow, headline, ownMetricsCard, windowPicker, windowsCard } from "../parts/figures.js";
import { verdicts } from "../parts/health.js";
import { Lag } from "../parts/lag.js";
import { stateCard } from "../parts/state.js";
import { streamCards } from "../parts/streams.js";
import { Tap } from "../parts/tap.js";
import { choice, chosen, heading, linkButton, pill, shares } from "../parts/widgets.js";

/** @import { Figures, Page, Topology } from "../core/types.js" */

/** @type {[string, string][]} */
const TABS = [
  ["", "Overview"],
  ["errors", "Errors"],
  ["tap", "Tap"],
  ["config", "Configuration"],
];

/** @param {Record<string, string>} query */
async function fetchComponent({ name, component: id, task }) {
  /** @type {[Topology, Figures]} */
  const [topology, figures] = await Promise.all([
    get("ui/topology", { name }),
    get("ui/figures", { name, component: id, task, window: chosenWindow(), executors: true }),
  ]);
  const component = topology.components.find((known) => known.id === id);
  const measured = figures.components.find((known) => known.id === id);
  if (!component || !measured) throw new ApiError(404, `\`${name}\` has no component \`${id}\``);
  return { topology, figures, component, measured, errors: topology.errors.filter((error) => error.component === id) };
}

/**
 * @param {Record<string, string>} query
 * @returns {Page}
 */
export function componentPage({ name, component: id }) {
  const [tap, lag] = [new Tap(), new Lag()];
  return {
    close: () => tap.stop(),
    async load() {
      const tab = chosen("tab", TABS);
      const { topology, figures, component, measured, errors } = await fetchComponent({ name, component: id });
      const { kind } = component;
      const now = topology.present.components.find((known) => known.id === id);
      if (kind === "spout") lag.refresh(name);
      return () => {
        if (tab !== "tap") tap.stop();
        return [
          heading({
            trail: [
              ["Cluster", link("")],
              [name, topologyLink(name)],
            ],
            title: id,
            badge: pill("plain", kind === "bolt" ? "Bolt" : "Spout"),
            facts: [
              plural(measured.executors, "executor"),
              plural(measured.tasks, "task"),
              now?.isMeasured && `now ${shares(now).join(", ")}`,
            ],
            actions: scaleButton(topology, id),
          }),
          verdicts(topology, id),
          choice("tab", TABS),
          tab === "" && [
            stateCard(name, figures.state, id),
            windowPicker(figures),
            headline(figures, kind, measured),
            charts(figures, kind),
            executorsCard(topology, figures.executors, kind),
            streamCards(name, component, measured, figures.state),
            lag.view(id),
            kind === "spout" && failuresCard(topology, figures, id),
            ownMetricsCard([measured]),
            windowsCard(figures, kind),
          ],
          tab === "errors" && errorCards(topology.summary, errors),
          tab === "tap" && tap.view(name, component),
          tab === "config" && [
            configCard("Its own settings", component.config),
            configCard("From the topology", topology.config),
          ],
        ];
      };
    },
  };
}

/**
 * @param {Record<string, string>} query
 * @returns {Page}
 */
export const executorPage = (query) => ({
  async load() {
    const { topology, figures, component, errors } = await fetchComponent(query);
    const { summary } = topology;
    const [executor] = figures.executors;
    const worker = summary.workers[executor.worker];
    // An executor's counts start again with its worker.
    const ofThisRun = { ...figures, spanSecs: Math.min(figures.spanSecs, Math.max(executor.uptimeSecs, 1)) };
    return () => [
      heading({
        trail: [
          ["Cluster", link("")],
          [summary.name, topologyLink(summary.name)],
          [component.id, topologyLink(summary.name, { component: component.id })],
        ],
        title: `Executor ${tasks(executor)}`,
        badge: presentCall(executor),
        facts: [
          worker && `in worker ${address(worker)}`,
          `up ${age(executor.uptimeSecs)}`,
          executor.isMeasured && shares(executor).join(", "),
        ],
        actions: worker &&
          session.isAdmin && [linkButton("Worker log", workerLogLink(summary, worker)), restartButton(summary, worker)],
      }),
      windowPicker(ofThisRun),
      headline(ofThisRun, component.kind),
      streamCards(summary.name, component, figures.subject, figures.state),
      ownMetricsCard([{ ...figures.subject, id: component.id }]),
      windowsCard(figures, component.kind),
      errorCards(
        summary,
        errors.filter(({ task }) => task >= executor.firstTask && task <= executor.lastTask),
      ),
    ];
  },
});
