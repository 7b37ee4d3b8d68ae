// Find a user or an item, and see what the model makes of them.

import { fill, h } from "../dom.js";
import { itemView } from "./item.js";
import { searchView } from "./search.js";
import { userView } from "./user.js";

export function explorePage() {
  const view = h("div");
  const search = searchView();
  const element = h("div.page", search.form, search.results, view);
  let latest;

  function open(params, frame) {
    latest = frame;
    const current = () => latest;
    let subject = null;
    if (params.has("item")) subject = itemView(params.get("item"));
    else if (params.has("user") || params.has("visitor")) subject = userView(params.get("user"), current);
    fill(view, subject);
    search.reset(view);
    // The link that led here is gone, so the keyboard needs a new place to go on from.
    subject?.querySelector("h1").focus({ preventScroll: true });
  }
  return { element, open, update: (frame) => (latest = frame) };
}
