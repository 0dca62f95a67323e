// Asks before an action, and says how it went.

import { h, render } from "../core/dom.js";
import { reload } from "../core/screen.js";
import { button, callout, sentence } from "./widgets.js";

/** @import { Child, Props } from "../core/dom.js" */

const NOTICE_MS = 6000;

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/**
 * @param {"good" | "bad"} tone
 * @param {string} text
 */
export function notify(tone, text) {
  const notice = document.createElement("div");
  render(
    notice,
    callout(
      tone,
      sentence(text),
      button("Dismiss", () => notice.remove()),
    ),
  );
  document.getElementById("notices")?.replaceChildren(notice);
  if (tone === "good") setTimeout(() => notice.remove(), NOTICE_MS);
  reload();
}

/**
 * @param {Child} label
 * @param {Props} props Those of its input.
 */
export const field = (label, props) => h("label.field", {}, h("span", {}, label), h("input", props));

/**
 * Shows a form until it is cancelled or `perform` succeeds. A refusal is shown in it, and keeps what was typed.
 * @param {{title: string, body: Child, verb: string, isDestructive?: boolean,
 *   perform: (form: FormData) => Promise<string>}} question `perform` gives the words that announce its success.
 */
export function ask({ title, body, verb, isDestructive, perform }) {
  const dialog = document.body.appendChild(document.createElement("dialog"));
  dialog.setAttribute("aria-label", title);
  dialog.onclose = () => dialog.remove();

  /** @param {SubmitEvent & {target: HTMLFormElement}} event */
  async function onsubmit(event) {
    event.preventDefault();
    draw(true);
    try {
      notify("good", await perform(new FormData(event.target)));
      dialog.close();
    } catch (error) {
      draw(false, messageOf(error));
    }
  }
  const draw = (isWaiting = false, refusal = "") =>
    render(
      dialog,
      h(
        "form",
        { onsubmit },
        h("h2", {}, title),
        body,
        h("div", { role: "alert" }, refusal && callout("bad", sentence(refusal))),
        h(
          "div.controls",
          {},
          button("Cancel", () => dialog.close(), { autofocus: isDestructive }),
          h("button", { class: isDestructive ? "danger" : "primary", disabled: isWaiting }, verb),
        ),
      ),
    );
  draw();
  dialog.showModal();
}
