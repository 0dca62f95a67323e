// One topology. It opens on what is wrong, and on its live graph.

import { ApiError, get } from "../core/api.js";
import { h } from "../core/dom.js";
import { age, plural } from "../core/format.js";
import { link } from "../core/route.js";
import { Graph } from "../graph/graph.js";
import { LogFiles } from "../logs/files.js";
import { logLevels, topologyActions } from "../parts/actions.js";
import { charts } from "../parts/chart.js";
import { configCard } from "../parts/config.js";
import { errorCards, failuresCard } from "../parts/errors.js";
import { executorsCard } from "../parts/executors.js";
import { chosenWindow, componentsCard, headline, ownMetricsCard, windowPicker, windowsCard } from "../parts/figures.js";
import { verdicts } from "../parts/health.js";
import { Lag } from "../parts/lag.js";
import { checkpointsCard, stateCard } from "../parts/state.js";
import { fetchTimeline, timelineCard } from "../parts/timeline.js";
import { choice, chosen, heading, status } from "../parts/widgets.js";
import { workersCard } from "../parts/workers.js";
import { loadEnded } from "./ended.js";

/** @import { Figures, Page, Topology } from "../core/types.js" */

/** @type {[string, string][]} */
const TABS = [
  ["", "Overview"],
  ["workers", "Workers"],
  ["errors", "Errors"],
  ["events", "Events"],
  ["logs", "Logs"],
  ["config", "Configuration"],
];

/**
 * @param {Record<string, string>} query
 * @returns {Page}
 */
export function topologyPage({ name }) {
  const [graph, lag, logs] = [new Graph(), new Lag(), new LogFiles()];

  /**
   * @param {Topology} topology
   * @param {Figures} figures
   */
  const overview = (topology, figures) => [
    graph.view(topology),
    checkpointsCard(figures.state),
    stateCard(name, figures.state),
    windowPicker(figures),
    headline(figures, "topology"),
    charts(figures, "topology"),
    componentsCard(topology, figures, "spout"),
    componentsCard(topology, figures, "bolt"),
    lag.view(),
    h("div.pair-of-cards", {}, failuresCard(topology, figures), windowsCard(figures, "topology")),
    ownMetricsCard(figures.components),
  ];

  async function loadRunning() {
    const tab = chosen("tab", TABS);
    /** @type {[Topology, Figures]} */
    const [topology, figures] = await Promise.all([
      get("ui/topology", { name }),
      get("ui/figures", { name, window: chosenWindow(), executors: tab === "workers" }),
    ]);
    const { summary } = topology;
    if (tab === "") lag.refresh(name);
    if (tab === "logs") await logs.refresh({ topology: summary.id });
    const timeline = tab === "events" && (await fetchTimeline(name));
    return () => [
      heading({
        trail: [["Cluster", link("")]],
        title: name,
        badge: status(summary.status),
        facts: [
          `up ${age(summary.uptimeSecs)}`,
          plural(summary.workers.length, "worker"),
          plural(summary.executors, "executor"),
          plural(summary.tasks, "task"),
          summary.owner && `submitted by ${summary.owner}`,
          summary.id,
        ],
        actions: topologyActions(topology),
      }),
      verdicts(topology),
      choice("tab", TABS),
      tab === "" && overview(topology, figures),
      tab === "workers" && [
        workersCard([summary]),
        windowPicker(figures),
        executorsCard(topology, figures.executors, "topology"),
      ],
      tab === "errors" && errorCards(summary, topology.errors),
      timeline && timelineCard(timeline, false),
      tab === "logs" && [logs.view(name), logLevels(topology)],
      tab === "config" && configCard("Topology configuration", topology.config),
    ];
  }

  return {
    close: () => logs.stop(),
    load: () =>
      loadRunning().catch((error) => {
        if (error instanceof ApiError && error.status === 404) return loadEnded(name);
        throw error;
      }),
  };
}
