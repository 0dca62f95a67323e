// Talks to the server that sent the page.

import { encode } from "./route.js";

/** @import { Query } from "./route.js" */

/** Longer than the server waits for nimbus. */
const PATIENCE_MS = 45_000;

/** What the caller may do. The server enforces it; the page only hides what would be refused. */
export const session = { isKnown: false, isAdmin: false, mayAct: false, usesTokens: false, isSignedIn: false };

export class ApiError extends Error {
  /**
   * @param {number} status The answer's, or 0 if there was none.
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * @param {string} path
 * @param {Query} [query]
 */
export const url = (path, query = {}) => `api/${path}${encode(query)}`;

/**
 * @param {string} target
 * @param {RequestInit} [init]
 */
async function call(target, init) {
  const response = await fetch(target, { signal: AbortSignal.timeout(PATIENCE_MS), ...init }).catch(() => {
    throw new ApiError(0, "the UI's server does not answer; is `gale ui` running?");
  });
  if (response.ok) return response;
  const isJson = response.headers.get("content-type") === "application/json";
  if (isJson) throw new ApiError(response.status, (await response.json()).errorMessage);
  // Any other answer is from the web framework or a proxy, and is not written for people.
  if (response.status === 400) throw new ApiError(404, "this address is incomplete or mistyped");
  throw new ApiError(response.status, `the server answered ${response.status} ${response.statusText}`.trim());
}

/**
 * @param {string} path
 * @param {Query} [query]
 */
export const get = async (path, query) => (await call(url(path, query))).json();

/**
 * @param {string} path
 * @param {object} body
 */
const post = (path, body) =>
  call(url(path), { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) });

/**
 * The id makes nimbus refuse if another topology has taken the name.
 * @param {{name: string, id: string}} topology
 * @param {{action: string} & Record<string, unknown>} action
 */
export const act = ({ name, id }, action) => post("ui/action", { name, id, ...action });

/**
 * The values of an answer that has one on each line, as they arrive.
 * @param {string} path
 * @param {Query} query
 * @param {AbortSignal} signal
 */
export async function* follow(path, query, signal) {
  const { body } = await call(url(path, query), { signal });
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let piece = await reader?.read(); piece?.value; piece = await reader?.read()) {
    const lines = (unfinished + piece.value).split("\n");
    unfinished = lines.pop() ?? "";
    yield* lines.map((line) => JSON.parse(line));
  }
}

let signIns = 0;

/** @param {{role: string | null, actions: boolean, sign_in: boolean, signed_in: boolean}} answer */
function adopt({ role, actions, sign_in: usesTokens, signed_in: isSignedIn }) {
  Object.assign(session, { isKnown: true, isAdmin: role === "admin", mayAct: actions, usesTokens, isSignedIn });
}

/** An answer that a sign-in has overtaken is out of date. */
export async function checkSession() {
  const before = signIns;
  const answer = await get("session");
  if (before === signIns) adopt(answer);
}

/** @param {string} token */
export async function signIn(token) {
  adopt(await (await post("session", { token })).json());
  signIns++;
}

export async function signOut() {
  adopt(await (await call(url("session"), { method: "DELETE" })).json());
  signIns++;
}
