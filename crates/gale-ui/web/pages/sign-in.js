// Signing in with a token.

import { signIn } from "../core/api.js";
import { h } from "../core/dom.js";
import { here, link } from "../core/route.js";
import { redraw, reload } from "../core/screen.js";
import { field, messageOf } from "../parts/dialog.js";
import { callout, sentence } from "../parts/widgets.js";

let refusal = "";

/** @param {SubmitEvent & {target: HTMLFormElement}} event */
async function onsubmit(event) {
  event.preventDefault();
  try {
    await signIn(String(new FormData(event.target).get("token")));
    refusal = "";
    const { page, query } = here();
    if (page === "sign-in") location.replace(query.next?.startsWith("#/") ? query.next : link(""));
    reload();
  } catch (error) {
    refusal = messageOf(error);
    redraw();
  }
}

export const signInForm = () =>
  h(
    "form.card.sign-in",
    { onsubmit },
    h("h1", {}, "Sign in to Gale"),
    here().query.signedOut &&
      callout("info", "You are signed out, and that session has ended. The token itself stays valid until it expires."),
    h(
      "p",
      {},
      sentence(
        "On a machine that has the cluster's credentials, `gale token` prints a read-only token, and `gale token --admin` one that can also read logs, tap streams and change topologies.",
      ),
    ),
    field("Token", {
      name: "token",
      type: "password",
      required: true,
      autocomplete: "current-password",
      mounted: (/** @type {HTMLElement} */ input) => input.focus(),
    }),
    h("div", { role: "alert" }, refusal && callout("bad", sentence(refusal))),
    h("button.primary", {}, "Sign in"),
  );
