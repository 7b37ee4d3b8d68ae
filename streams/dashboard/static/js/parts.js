// Pieces that several pages use.

import { byId, fill, h } from "./dom.js";
import { exact } from "./format.js";

const TOAST_MS = 12_000;
let toastTimer;

export const explore = (params) => `#explore?${new URLSearchParams(params)}`;
export const titleOf = (item) => item.title || item.item_id;
export const empty = (text) => h("p.empty", text);

export const itemLink = (item) =>
  h("a.name", { href: explore({ item: item.item_id }), title: titleOf(item), dir: "auto" }, titleOf(item));
export const userLink = (id) => h("a.name", { href: explore({ user: id }), title: id, dir: "auto" }, id);

export function card(title, note, ...body) {
  return h("section.card", { ariaLabel: title }, h("header", h("h2", title), h("span.muted", note)), body);
}

/** A row of figures, from an object of label to value. */
export const figures = (values) =>
  Object.entries(values).map(([label, value]) => h("div", h("dt", label), h("dd", value)));

export function table(headings, rows) {
  const head = h(
    "thead",
    h(
      "tr",
      headings.map((text) => h("th", { scope: "col" }, text)),
    ),
  );
  return h(
    "table",
    head,
    h(
      "tbody",
      rows.map((cells) =>
        h(
          "tr",
          cells.map((cell) => h("td", cell)),
        ),
      ),
    ),
  );
}

/** What a user did with an item: their rating, or a view. */
export function verdict(rating) {
  return rating == null ? h("span.tag", "viewed") : h("span.tag.rating", `★ ${exact(rating)}`);
}

/** Shows an answer once it has come, or why it failed. An answer that a later one overtook is dropped. */
export async function load(element, build) {
  const turn = (element.turn = Symbol());
  element.ariaBusy = "true";
  const content = await build().catch((error) => h("p.empty.bad", error.message));
  if (element.turn !== turn) return;
  fill(element, content);
  element.ariaBusy = null;
}

export function toast(...content) {
  fill(byId("toast"), content);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(toast, TOAST_MS);
}

/** Redraws a list, and slides each row from where the row with its `data-key` was before. */
export async function reorder(list, redraw) {
  const rows = () => [...list.querySelectorAll("[data-key]")];
  const before = new Map(rows().map((row) => [row.dataset.key, row.offsetTop]));
  await redraw();
  if (!before.size || matchMedia("(prefers-reduced-motion: reduce)").matches) return;
  for (const row of rows()) {
    const top = before.get(row.dataset.key);
    const from = top === undefined ? { opacity: 0 } : { translate: `0 ${top - row.offsetTop}px` };
    if (top !== row.offsetTop)
      row.animate([from, { opacity: 1, translate: "0 0" }], { duration: 500, easing: "ease" });
  }
}

export function keyed(key, row) {
  row.dataset.key = key;
  return row;
}
