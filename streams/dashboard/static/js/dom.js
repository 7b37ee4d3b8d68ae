// Builds elements. Strings only ever become text nodes, so users' text cannot become markup.

/** `h("a.chip", {href}, "text", child)`. The properties are optional; null and false children are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  if (children[0]?.constructor === Object) Object.assign(element, children.shift());
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

/** Like `fill`, for what is redrawn every second: it never takes focus or a selection from the reader. */
export function refill(element, ...children) {
  const fresh = fill(element.cloneNode(), children);
  const selection = getSelection();
  const inUse =
    element.querySelector(":focus-visible, a:hover") ||
    (!selection.isCollapsed && element.contains(selection.anchorNode));
  if (!inUse && !fresh.isEqualNode(element)) element.replaceChildren(...fresh.childNodes);
}

export const byId = (id) => document.getElementById(id);
