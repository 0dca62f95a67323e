// Where the operator is. All of it is in the address's fragment, so any view can be bookmarked or sent on.

/** @typedef {Record<string, string | number | boolean | undefined>} Query */

/** @param {Query} query */
export function encode(query) {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== "");
  return given.length ? `?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}` : "";
}

/** The present page, and its parameters. */
export function here() {
  const [, page, query] = /^#?\/?([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
  return { page, query: Object.fromEntries(new URLSearchParams(query)) };
}

/**
 * @param {string} page
 * @param {Query} [query]
 */
export const link = (page, query = {}) => `#/${page}${encode(query)}`;

/**
 * The page for signing in, which leads back to the present one.
 * @param {Query} [query]
 */
export const signInLink = (query = {}) =>
  link("sign-in", { next: here().page === "sign-in" ? here().query.next : location.hash, ...query });

/**
 * This page, with some parameters changed.
 * @param {Query} changes
 */
export const varied = (changes) => link(here().page, { ...here().query, ...changes });

/**
 * A topology's page, or that of a component or executor, over the present window.
 * @param {string} name
 * @param {{component?: string, task?: number, tab?: string, stream?: string, containing?: string}} [within]
 */
export function topologyLink(name, within = {}) {
  const page = within.task !== undefined ? "executor" : within.component !== undefined ? "component" : "topology";
  return link(page, { name, ...within, window: here().query.window });
}
