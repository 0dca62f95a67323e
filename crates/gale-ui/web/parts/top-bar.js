// The bar above every page.

import { session, signOut } from "../core/api.js";
import { h } from "../core/dom.js";
import { here, link, signInLink } from "../core/route.js";
import { redraw, reload } from "../core/screen.js";
import { messageOf, notify } from "./dialog.js";
import { button, linkButton, pill } from "./widgets.js";

const SECTIONS = new Map([
  ["", "Cluster"],
  ["nimbus", "Nimbus"],
  ["events", "Events"],
  ["logs", "Logs"],
]);
const THEMES = ["auto", "light", "dark"];
const root = document.documentElement;
root.dataset.theme = localStorage.getItem("theme") ?? THEMES[0];

function nextTheme() {
  root.dataset.theme = THEMES[(THEMES.indexOf(root.dataset.theme ?? "") + 1) % THEMES.length];
  localStorage.setItem("theme", root.dataset.theme);
  redraw();
}

const leave = () =>
  signOut().then(
    () => location.assign(signInLink({ signedOut: true })),
    (error) => notify("bad", messageOf(error)),
  );

/** @param {{isPaused: boolean}} updates */
export function topBar(updates) {
  const section = SECTIONS.has(here().page) ? here().page : "";
  const togglePause = () => {
    updates.isPaused = !updates.isPaused;
    reload();
  };
  return [
    button("Skip to the page", () => document.querySelector("main")?.focus(), { class: "skip" }),
    h("a.brand", { href: link("") }, h("img", { src: "icon.svg", alt: "" }), "Gale"),
    h(
      "nav",
      { "aria-label": "Main" },
      [...SECTIONS].map(([page, title]) =>
        h("a", { href: link(page), "aria-current": page === section && "true" }, title),
      ),
    ),
    h(
      "div.controls",
      {},
      session.isSignedIn && !session.isAdmin && pill("plain", "Read-only"),
      button(updates.isPaused ? "Updates: paused" : "Updates: live", togglePause, {
        class: updates.isPaused && "notable",
      }),
      button(`Theme: ${root.dataset.theme}`, nextTheme),
      session.usesTokens && (session.isSignedIn ? button("Sign out", leave) : linkButton("Sign in", signInLink())),
    ),
  ];
}
