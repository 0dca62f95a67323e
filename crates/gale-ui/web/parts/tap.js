// Live tuples of one component.

import { follow, session } from "../core/api.js";
import { h } from "../core/dom.js";
import { clock } from "../core/format.js";
import { here, topologyLink, varied } from "../core/route.js";
import { redraw } from "../core/screen.js";
import { messageOf } from "./dialog.js";
import { adminsOnly, button, callout, card, empty, linkButton, searchBox, sentence } from "./widgets.js";

/** @import { Component, Tapped } from "../core/types.js" */

const KEPT = 200;

/** Taps while its view is drawn, unless it is paused. */
export class Tap {
  /** @type {(Tapped & {serial: number})[]} Newest first. */
  #tuples = [];
  #serial = 0;
  /** @type {AbortController | null} */
  #running = null;
  #stream = "";
  #containing = "";
  #isPaused = false;
  #failure = "";

  stop() {
    this.#running?.abort();
    this.#running = null;
  }

  /** @param {boolean} isPaused */
  #pause(isPaused) {
    this.stop();
    this.#isPaused = isPaused;
    this.#failure = "";
    redraw();
  }

  /**
   * @param {string} name
   * @param {string} component
   */
  async #run(name, component) {
    const { signal } = (this.#running = new AbortController());
    let failure = "The tap has ended, since the topology or its nimbus has stopped.";
    try {
      const wanted = { name, component, stream: this.#stream, containing: this.#containing };
      for await (const tuples of follow("ui/tap", wanted, signal)) {
        const numbered = tuples.map((/** @type {Tapped} */ tuple) => ({ ...tuple, serial: this.#serial++ }));
        this.#tuples = [...numbered.reverse(), ...this.#tuples].slice(0, KEPT);
        redraw();
      }
    } catch (error) {
      failure = messageOf(error);
    }
    if (signal.aborted) return;
    this.#pause(true);
    this.#failure = failure;
  }

  /**
   * @param {string} name The topology's.
   * @param {Component} component
   */
  view(name, { id, streams, inputs }) {
    if (!session.isAdmin) return card("Live tuples", adminsOnly("Taps"));
    if (!streams.length) {
      const sources = inputs.map(({ component, stream }) =>
        linkButton(`Tap ${component}`, topologyLink(name, { component, stream, tab: "tap" })),
      );
      return card("Live tuples", empty("This component emits nothing", ["To see what it receives: ", sources]));
    }
    const { stream = "", containing = "" } = here().query;
    if (stream !== this.#stream || containing !== this.#containing) {
      this.#pause(false);
      [this.#stream, this.#containing, this.#tuples] = [stream, containing, []];
    }
    if (!this.#running && !this.#isPaused) this.#run(name, id);

    const onchange = (/** @type {{target: HTMLSelectElement}} */ { target }) =>
      location.replace(varied({ stream: target.value }));
    const options = ["", ...streams.map((known) => known.id)].map((value) =>
      h("option", { value, selected: value === stream }, value || "All streams"),
    );
    const rows = this.#tuples.map(({ serial, unixMs, task, stream: own, fields, values }) =>
      h(
        "li",
        { key: serial },
        h("span.origin", {}, `${clock(unixMs)}  task ${task}  ${own}`),
        h(
          "span",
          {},
          values.map((value, index) => h("span.pair", {}, h("i", {}, `${fields[index] ?? index} `), value)),
        ),
      ),
    );
    const waiting = empty(
      this.#isPaused ? "Paused" : "Waiting for tuples",
      containing
        ? "Every tuple with that text appears here when it is emitted, or replayed."
        : "A sample of what the component emits appears here.",
    );
    return card(
      "Live tuples",
      [
        this.#failure && callout("bad", sentence(this.#failure)),
        rows.length ? h("ol.tuples", { tabindex: 0 }, rows) : waiting,
      ],
      [
        "At most 10 a second, newest first",
        searchBox("Only with this text", (typed) => location.replace(varied({ containing: typed })), {
          value: containing,
        }),
        h("select", { "aria-label": "Stream", onchange }, options),
        button(this.#isPaused ? "Resume" : "Pause", () => this.#pause(!this.#isPaused)),
      ],
    );
  }
}
