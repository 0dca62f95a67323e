// Downloads a log.

import { get, url } from "../core/api.js";
import { h } from "../core/dom.js";
import { messageOf, notify } from "../parts/dialog.js";

/**
 * A page does not hear that a download has failed, so this first makes sure that the log can be read.
 * @param {import("./reader.js").Log} log
 * @param {string} [classes]
 */
export function downloadLink({ source, file }, classes) {
  const href = url("logs/download", { source, file });
  const onclick = (/** @type {MouseEvent} */ event) => {
    event.preventDefault();
    get("logs/read", { source, file, length: 0 }).then(
      () => Object.assign(document.createElement("a"), { href, download: "" }).click(),
      (error) => notify("bad", `Cannot download the log: ${messageOf(error)}.`),
    );
  };
  return h("a", { href, download: true, class: classes, onclick }, "Download");
}
