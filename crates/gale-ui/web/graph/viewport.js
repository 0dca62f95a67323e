// Pan and zoom. Panning is the element's own scrolling, so keys, touch and the focus move it as they would any other.

import { redraw } from "../core/screen.js";

/** @import { Layout, Point } from "./layout.js" */

const LEAST_ZOOM = 0.02;
const MOST_ZOOM = 2;
const ZOOM_STEP = 1.3;
/** Below this, text is too small to read. */
const LEGIBLE = 0.7;

export class Viewport {
  zoom = 1;
  /** @type {HTMLElement | null} */
  #element = null;
  #size = { width: 0, height: 0 };

  /**
   * The props of the element that scrolls.
   * @param {Layout} layout
   * @param {Point} interest Where to start if the whole would be too small to read.
   */
  props(layout, interest) {
    this.#size = layout;
    return {
      mounted: (/** @type {HTMLElement} */ element) => {
        this.#element = element;
        this.fit();
        if (this.zoom < LEGIBLE) this.show(interest);
      },
      onpointermove: (/** @type {PointerEvent} */ event) => {
        if (event.buttons !== 1 || event.pointerType !== "mouse") return;
        if (event.target instanceof Element && event.target.closest("a")) return;
        this.#element?.setPointerCapture(event.pointerId);
        this.#element?.scrollBy(-event.movementX, -event.movementY);
      },
      onwheel: (/** @type {WheelEvent} */ event) => {
        if (!event.ctrlKey && !event.metaKey) return;
        event.preventDefault();
        const { left = 0, top = 0 } = this.#element?.getBoundingClientRect() ?? {};
        this.#zoomBy(Math.exp(-event.deltaY / 400), { x: event.clientX - left, y: event.clientY - top });
      },
      onkeydown: (/** @type {KeyboardEvent} */ { key, ctrlKey, metaKey }) => {
        if (ctrlKey || metaKey) return;
        if (key === "+" || key === "=") this.step(1);
        else if (key === "-") this.step(-1);
        else if (key === "0") this.fit();
      },
    };
  }

  /** @param {1 | -1} direction */
  step(direction) {
    this.#zoomBy(ZOOM_STEP ** direction, this.#middle());
  }

  fit() {
    if (!this.#element) return;
    const { offsetWidth, offsetHeight } = this.#element;
    const zoom = Math.min(1, (offsetWidth - 1) / this.#size.width, (offsetHeight - 1) / this.#size.height);
    this.#place(zoom, { x: 0, y: 0 }, { x: 0, y: 0 });
  }

  /** @param {Point} place Is brought to the middle, at a size that can be read. */
  show(place) {
    this.#place(Math.max(this.zoom, 0.85), place, this.#middle());
  }

  #middle() {
    return { x: (this.#element?.clientWidth ?? 0) / 2, y: (this.#element?.clientHeight ?? 0) / 2 };
  }

  /**
   * @param {number} factor
   * @param {Point} pivot The point of the element that stays where it is.
   */
  #zoomBy(factor, pivot) {
    const sheet = this.#element?.firstElementChild;
    if (!this.#element || !(sheet instanceof HTMLElement)) return;
    const x = (this.#element.scrollLeft + pivot.x - sheet.offsetLeft) / this.zoom;
    const y = (this.#element.scrollTop + pivot.y - sheet.offsetTop) / this.zoom;
    this.#place(this.zoom * factor, { x, y }, pivot);
  }

  /**
   * @param {number} zoom
   * @param {Point} ofGraph
   * @param {Point} ofElement Where that is to appear.
   */
  #place(zoom, ofGraph, ofElement) {
    this.zoom = Math.min(MOST_ZOOM, Math.max(LEAST_ZOOM, zoom));
    this.#element?.style.setProperty("--zoom", String(this.zoom));
    this.#element?.scrollTo(ofGraph.x * this.zoom - ofElement.x, ofGraph.y * this.zoom - ofElement.y);
    redraw();
  }
}
