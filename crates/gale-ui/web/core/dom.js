// Describes elements as values, and brings the document into line with them. Strings only ever become text nodes,
// and elements that stay are kept, with their focus, scroll position and selection.

/** @typedef {Record<string, unknown>} Props */
/** @typedef {{tag: string, props: Props, children: Child[]}} Tag */
/** @typedef {Tag | string | number | false | null | undefined | Children} Child */
/** @typedef {Array<Child>} Children */

const SVG_TAGS = new Set(["svg", "path", "title", "line"]);

/** @type {WeakMap<Node, {identity: string, props: Props}>} */
const drawn = new WeakMap();

/**
 * An element. Props are attributes, except `on...` handlers, `key`, which identifies an item of a list, `style`,
 * an object, and `mounted`, which is called once the element is in the document.
 * @param {string} tag Its name, and any classes after dots.
 * @param {Props} [props]
 * @param {Child[]} children
 * @returns {Tag}
 */
export function h(tag, props = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const all = [...classes, props.class].filter(Boolean).join(" ");
  return { tag: name, props: all ? { ...props, class: all } : props, children };
}

/**
 * Makes these the children of `parent`.
 * @param {Element} parent
 * @param {Child} children
 */
export function render(parent, children) {
  const focused = document.activeElement;
  const selection = getSelection();
  /** @type {(() => void)[]} */
  const afterwards = [];
  patch(parent, children, selection?.type === "Range" ? selection.getRangeAt(0) : null, afterwards);
  // Moving an element takes its focus away.
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
  afterwards.forEach((call) => call());
}

/**
 * Names each child by its key or its place, so that one which comes or goes does not disturb the others.
 * @param {Child} child
 * @param {string} list
 * @param {number} index
 * @param {Map<string, Tag | string>} named
 */
function identify(child, list, index, named) {
  if (Array.isArray(child)) child.forEach((item, place) => identify(item, `${list}.${index}`, place, named));
  else if (typeof child === "string" || typeof child === "number") named.set(`${list} ${index}`, String(child));
  else if (child) named.set(`${list} ${child.tag} ${child.props.key ?? index}`, child);
  return named;
}

/**
 * @param {Element} parent
 * @param {Child} children
 * @param {Range | null} selected
 * @param {(() => void)[]} afterwards
 */
function patch(parent, children, selected, afterwards) {
  const wanted = identify(children, "", 0, new Map());
  /** @type {Map<string, ChildNode>} */
  const kept = new Map();
  for (const node of [...parent.childNodes]) {
    const identity = drawn.get(node)?.identity ?? "";
    if (wanted.has(identity)) kept.set(identity, node);
    else node.remove();
  }
  let next = parent.firstChild;
  for (const [identity, child] of wanted) {
    const node = kept.get(identity) ?? create(child, afterwards);
    if (typeof child === "string") {
      if (node.nodeValue !== child && !selected?.intersectsNode(node)) node.nodeValue = child;
    } else if (node instanceof HTMLElement || node instanceof SVGElement) {
      update(node, drawn.get(node)?.props ?? {}, child.props);
      patch(node, child.children, selected, afterwards);
    }
    drawn.set(node, { identity, props: typeof child === "string" ? {} : child.props });
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/**
 * @param {Tag | string} child
 * @param {(() => void)[]} afterwards
 */
function create(child, afterwards) {
  if (typeof child === "string") return document.createTextNode(child);
  const { tag, props } = child;
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  const { mounted } = props;
  if (typeof mounted === "function") afterwards.push(() => mounted(element));
  return element;
}

/**
 * @param {HTMLElement | SVGElement} element
 * @param {Props} before
 * @param {Props} after
 */
function update(element, before, after) {
  for (const name of Object.keys({ ...before, ...after })) {
    const value = after[name];
    if (value === before[name] || name === "key" || name === "mounted") continue;
    if (name.startsWith("on")) Reflect.set(element, name, value ?? null);
    else if (name === "style") Object.assign(element.style, value);
    else if (value === false || value === null || value === undefined) element.removeAttribute(name);
    else element.setAttribute(name, value === true ? "" : String(value));
  }
}
