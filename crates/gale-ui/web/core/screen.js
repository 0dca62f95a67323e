// Redraws the page after any change of state, at most once in each turn of the event loop.

let paint = () => {};
let isDue = false;

/** @param {() => void} painter */
export function paintWith(painter) {
  paint = painter;
}

export function redraw() {
  if (isDue) return;
  isDue = true;
  setTimeout(() => {
    isDue = false;
    paint();
  });
}

/** Asks for the page's data at once, as after an action. */
export function reload() {
  dispatchEvent(new Event("reload"));
}
