// The top of one person's list under every algorithm.

import { h } from "../dom.js";
import { short } from "../format.js";
import { empty, itemLink } from "../parts.js";

const ROWS = 5;

export async function comparison(who, algorithms) {
  const lists = await Promise.all(algorithms.map((algorithm) => who.recommend({ algorithm, n: 10 })));
  const blended = new Set(lists[algorithms.indexOf("hybrid")].map((item) => item.item_id));

  return algorithms.map((algorithm, at) => {
    const row = (item) =>
      h(
        algorithm !== "hybrid" && blended.has(item.item_id) ? "li.shared" : "li",
        h("span.grows", itemLink(item)),
        item.source === algorithm
          ? h("small", short(item.score))
          : h("span.tag", { title: "A fallback" }, item.source),
      );
    const rows = lists[at].slice(0, ROWS).map(row);
    return h("div", h("h3", algorithm), rows.length ? h("ol.rows", rows) : empty("Nothing to list."));
  });
}
