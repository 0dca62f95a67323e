// Opens the page that the address names, and keeps it fresh.

import { ApiError, checkSession, session } from "./core/api.js";
import { h, render } from "./core/dom.js";
import { clock } from "./core/format.js";
import { here, link } from "./core/route.js";
import { paintWith, redraw } from "./core/screen.js";
import { clusterPage } from "./pages/cluster.js";
import { componentPage, executorPage } from "./pages/component.js";
import { eventsPage } from "./pages/events.js";
import { logPage } from "./pages/log.js";
import { logsPage } from "./pages/logs.js";
import { nimbusPage } from "./pages/nimbus.js";
import { signInForm } from "./pages/sign-in.js";
import { supervisorPage } from "./pages/supervisors.js";
import { topologyPage } from "./pages/topology.js";
import { messageOf } from "./parts/dialog.js";
import { topBar } from "./parts/top-bar.js";
import { callout, empty, linkButton, sentence } from "./parts/widgets.js";

/** @import { Page } from "./core/types.js" */
/** @typedef {{identity: string, page: Page, view?: () => import("./core/dom.js").Child, loadedMs?: number, failure?: unknown}} Visit */

const REFRESH_MS = 1500;
/** A load that has taken this long is not about to end. */
const STALE_MS = 5000;

/** @type {Map<string, (query: Record<string, string>) => Page>} */
const PAGES = new Map([
  ["", clusterPage],
  ["nimbus", nimbusPage],
  ["supervisor", supervisorPage],
  ["topology", topologyPage],
  ["component", componentPage],
  ["executor", executorPage],
  ["events", eventsPage],
  ["log", logPage],
  ["logs", logsPage],
  ["sign-in", () => ({ load: async () => signInForm })],
]);
/** The parameters without which a page has no subject. */
const REQUIRED = new Map([
  ["supervisor", ["id"]],
  ["topology", ["name"]],
  ["component", ["name", "component"]],
  ["executor", ["name", "component", "task"]],
  ["log", ["source"]],
]);
/** @returns {Page} */
const unknownPage = () => ({ load: () => Promise.reject(new ApiError(404, "this address names no page")) });

const updates = { isPaused: false };
let visit = open();
let loadsBegun = 0;
let timer = 0;

/** A change of tab or window keeps the page, and with it the zoom, the tap and the like. */
function identity() {
  const { page, query } = here();
  return JSON.stringify([page, query.name, query.component, query.task, query.id, query.source, query.file]);
}

/** @returns {Visit} */
function open() {
  const { page, query } = here();
  const isWhole = (REQUIRED.get(page) ?? []).every((parameter) => query[parameter]);
  return { identity: identity(), page: ((isWhole && PAGES.get(page)) || unknownPage)(query) };
}

async function load() {
  const [own, turn] = [visit, ++loadsBegun];
  clearTimeout(timer);
  timer = setTimeout(() => {
    own.failure ??= "the cluster is slow to answer";
    redraw();
  }, STALE_MS);
  /** @type {Partial<Visit>} */
  let outcome;
  try {
    if (!session.isKnown) await checkSession();
    outcome = { view: await own.page.load(), loadedMs: Date.now(), failure: undefined };
  } catch (failure) {
    outcome = { failure };
    session.isKnown = false;
  }
  if (turn !== loadsBegun) return;
  Object.assign(own, outcome);
  if (statusOf(own.failure) === 401 || statusOf(own.failure) === 404) own.page.close?.();
  redraw();
  clearTimeout(timer);
  if (!updates.isPaused && !document.hidden) timer = setTimeout(load, REFRESH_MS);
}

/** @param {unknown} failure */
const statusOf = (failure) => (failure instanceof ApiError ? failure.status : 0);

/** @param {Visit} visit */
function content({ view, loadedMs, failure }) {
  const cause = sentence(
    `${messageOf(failure)
      .replace(/^./, (first) => first.toUpperCase())
      .replace(/[.?]?$/, (end) => end || ".")}`,
  );
  if (statusOf(failure) === 401) return signInForm();
  if (statusOf(failure) === 404) {
    const { page, query } = here();
    const { name } = query;
    const ways = [
      name && page !== "topology" && linkButton(`Go to ${name}`, link("topology", { name })),
      linkButton("Back to the cluster", link("")),
      name && linkButton(`Logs of ${name}`, link("logs", { name })),
    ];
    return h("div.card", {}, empty(view ? "It is gone" : "Not found", [cause, ways]));
  }
  if (view && loadedMs) {
    const stale =
      !!failure && callout("bad", [h("b", {}, `These figures are from ${clock(loadedMs)}. `), cause, " Trying again."]);
    return [h("div.stale", { role: "alert" }, stale), view()];
  }
  return failure
    ? h("div.card", { role: "alert" }, empty("Cannot show this page yet", [cause, " Trying again."]))
    : h("p.loading", {}, "Loading…");
}

paintWith(() => {
  render(document.getElementById("frame") ?? document.body, [
    h("header.top", {}, topBar(updates)),
    h("main", { tabindex: -1 }, [h("div.page", { key: visit.identity }, content(visit))]),
  ]);
  document.title = [document.querySelector("h1")?.textContent, "Gale"].filter(Boolean).join(" · ");
});

addEventListener("hashchange", () => {
  if (identity() !== visit.identity) {
    visit.page.close?.();
    visit = open();
    document.querySelector("dialog")?.close();
    document.querySelector("main")?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  redraw();
  load();
});
addEventListener("reload", load);
document.addEventListener("visibilitychange", () => document.hidden || updates.isPaused || load());
redraw();
load();
