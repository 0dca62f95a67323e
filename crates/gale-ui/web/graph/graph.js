// A topology's live graph: what flows along each edge, and how each component spends its time.

import { h } from "../core/dom.js";
import { latency, plural, rate } from "../core/format.js";
import { topologyLink } from "../core/route.js";
import { redraw } from "../core/screen.js";
import { labelOf } from "../parts/health.js";
import { groupingOf } from "../parts/streams.js";
import { button, card, pill, searchBox, shareBar, shares, swatch } from "../parts/widgets.js";
import { shortLabels } from "./labels.js";
import { NODE, layOut } from "./layout.js";
import { Viewport } from "./viewport.js";

/** @import { Component, Measured, Topology } from "../core/types.js" */

/** Below this zoom a component shows only a short label. */
const DISTANT = 0.4;

/** @param {number} length */
const px = (length) => `${length}px`;

export class Graph {
  #viewport = new Viewport();
  #wiring = "";
  #layout = layOut(new Map());
  /** @type {Map<string, string>} */
  #labels = new Map();
  /** All nodes are as large as the one with the most text, at the reader's font size. */
  #size = NODE;
  #sizeLaidOut = NODE;
  #sizes = new ResizeObserver((entries) => {
    const boxes = entries.map(({ borderBoxSize: [box] }) => box);
    const width = Math.ceil(Math.max(this.#size.width, ...boxes.map((box) => box.inlineSize)));
    const height = Math.ceil(Math.max(this.#size.height, ...boxes.map((box) => box.blockSize)));
    if (width === this.#size.width && height === this.#size.height) return;
    this.#size = { width, height };
    redraw();
  });
  #sought = "";
  #match = 0;
  /** The component whose edges stand out. */
  #pointed = "";

  /** @param {Topology} topology */
  view(topology) {
    const { components, present, bottleneck } = topology;
    const layout = this.#layOut(components);
    const measured = new Map(present.components.map((component) => [component.id, component]));
    const declared = new Map(components.map((component) => [component.id, component]));
    const matches = this.#matches();
    const found = matches[this.#match % matches.length];
    const ailing = topology.summary.health.find(({ component }) => component)?.component;
    const interest = this.#middleOf(bottleneck.component || ailing || components[0].id);

    const flows = layout.edges.map((edge) => {
      const inputs = measured.get(edge.to)?.inputs.filter(({ component }) => component === edge.from) ?? [];
      const streams = declared.get(edge.to)?.inputs.filter(({ component }) => component === edge.from) ?? [];
      const perSecond = inputs.reduce((sum, { executed }) => sum + executed, 0) / present.spanSecs;
      return { ...edge, perSecond, hint: streams.map((input) => `${input.stream}: ${groupingOf(input)}`).join("\n") };
    });
    const most = flows.reduce((largest, { perSecond }) => Math.max(largest, perSecond), 1e-9);
    const onpointerover = (/** @type {{target: Element}} */ { target }) => {
      this.#pointed = target.closest(".node")?.getAttribute("data-id") ?? "";
      redraw();
    };
    const sheet = h(
      "div.sheet",
      { style: { width: px(layout.width), height: px(layout.height) }, onpointerover },
      h(
        "svg",
        { width: layout.width, height: layout.height, "aria-hidden": "true" },
        flows.map(({ from, to, path, perSecond }) =>
          h("path", {
            d: path,
            class: [from, to].includes(this.#pointed || found) ? "found" : perSecond ? "flowing" : "still",
            "stroke-width": (1.25 + 2.25 * Math.sqrt(perSecond / most)).toFixed(1),
          }),
        ),
      ),
      flows.map(({ label: { x, y }, perSecond, hint }) =>
        h("span.flow", { title: hint, style: { left: px(x), top: px(y) } }, rate(perSecond)),
      ),
      components.map((component) => {
        const { x = 0, y = 0 } = layout.nodes.get(component.id) ?? {};
        const style = { left: px(x), top: px(y), minWidth: px(this.#size.width), minHeight: px(this.#size.height) };
        const mounted = (/** @type {Element} */ element) => this.#sizes.observe(element, { box: "border-box" });
        const look = { label: this.#labels.get(component.id), isFound: component.id === found };
        return node(topology, component, measured.get(component.id), look, { style, mounted });
      }),
    );
    const scaled = {
      width: `calc(${px(layout.width)} * var(--zoom))`,
      height: `calc(${px(layout.height)} * var(--zoom))`,
    };
    const viewport = h(
      "div.viewport",
      {
        ...this.#viewport.props(layout, interest),
        key: `${this.#wiring} ${this.#size.width} ${this.#size.height}`,
        class: this.#viewport.zoom < DISTANT && "distant",
        style: { height: `min(${px(Math.max(layout.height, 200))}, 62vh)` },
        tabindex: 0,
        role: "group",
        "aria-label": "Components. The arrow keys pan, plus and minus zoom, and 0 shows all.",
      },
      h("div.extent", { style: scaled }, sheet),
    );
    const legend = ["busy", "blocked", "idle"].map((kind) => h("span.key", {}, swatch(kind), kind));
    const footer = h(
      "footer",
      {},
      h("div.legend", {}, legend),
      "Tuples a second, and shares of time, over the last ten seconds",
    );
    return card("Live graph", [viewport, footer], this.#controls(topology.summary.name, matches.length));
  }

  /**
   * @param {string} name The topology's.
   * @param {number} matches
   */
  #controls(name, matches) {
    /** @type {(sought: string, match: number) => void} */
    const seek = (sought, match) => {
      [this.#sought, this.#match] = [sought, match];
      const all = this.#matches();
      if (all.length) this.#viewport.show(this.#middleOf(all[match % all.length]));
      redraw();
    };
    const onkeydown = (/** @type {KeyboardEvent} */ event) => {
      const all = this.#matches();
      const step = { ArrowDown: 1, ArrowUp: all.length - 1 }[event.key];
      if (!all.length || (step === undefined && event.key !== "Enter")) return;
      event.preventDefault();
      if (step === undefined) location.assign(topologyLink(name, { component: all[this.#match % all.length] }));
      else seek(this.#sought, this.#match + step);
    };
    return [
      h(
        "span",
        { role: "status" },
        this.#sought &&
          (matches ? `${(this.#match % matches) + 1} of ${matches}; ↓ for the next, Enter opens it` : "No match"),
      ),
      searchBox("Find a component", (typed) => seek(typed, 0), { onkeydown, value: this.#sought }),
      h(
        "span.joined",
        {},
        button("−", () => this.#viewport.step(-1), { "aria-label": "Zoom out" }),
        button("Fit", () => this.#viewport.fit()),
        button("+", () => this.#viewport.step(1), { "aria-label": "Zoom in" }),
      ),
    ];
  }

  /** The closest first. */
  #matches() {
    const sought = this.#sought.trim().toLowerCase();
    const ids = sought ? [...this.#layout.nodes.keys()] : [];
    return ids.filter((id) => id.toLowerCase().includes(sought)).sort((a, b) => a.length - b.length);
  }

  /** @param {string} id */
  #middleOf(id) {
    const { x = 0, y = 0 } = this.#layout.nodes.get(id) ?? {};
    return { x: x + this.#size.width / 2, y: y + this.#size.height / 2 };
  }

  /** @param {Component[]} components */
  #layOut(components) {
    const sources = new Map(
      components.map(({ id, inputs }) => [id, [...new Set(inputs.map((input) => input.component))]]),
    );
    const wiring = JSON.stringify([...sources]);
    if (wiring !== this.#wiring || this.#size !== this.#sizeLaidOut) {
      [this.#wiring, this.#sizeLaidOut] = [wiring, this.#size];
      [this.#layout, this.#labels] = [layOut(sources, this.#size), shortLabels([...sources.keys()])];
    }
    return this.#layout;
  }
}

/**
 * @param {Topology} topology
 * @param {Component} component
 * @param {Measured | undefined} now
 * @param {{label?: string, isFound: boolean}} look
 * @param {import("../core/dom.js").Props} props
 */
function node({ summary, bottleneck, present }, { id, kind }, now, { label, isFound }, props) {
  const problem = summary.health.find(({ component }) => component === id);
  const isSlow = bottleneck.component === id && problem?.kind !== "outage";
  const isFailing = !!problem;
  const mean = (kind === "bolt" ? now?.execute : present.state.checkpointed ? null : now?.complete) ?? null;
  return h(
    "a.node",
    {
      key: id,
      "data-id": id,
      href: topologyLink(summary.name, { component: id }),
      title: `${id}: ${plural(now?.executors ?? 0, "executor")}`,
      class: [kind, isSlow && "slow", isFailing && "failing", isFound && "found"].filter(Boolean).join(" "),
      ...props,
      draggable: "false",
    },
    h("strong", { "data-label": label }, id),
    h(
      "span.line",
      {},
      h("span", {}, `${kind} × ${now?.executors ?? 0}`),
      h("span", {}, mean !== null && latency(mean)),
    ),
    now?.isMeasured
      ? [
          shareBar(now),
          h(
            "span.line.shares",
            {},
            shares(now).map((words) => h("span", {}, words)),
          ),
        ]
      : h("span.line", {}, "not reporting"),
    h("span.flags", {}, isSlow && pill("warn", "bottleneck"), problem && pill("bad", labelOf(problem))),
  );
}
