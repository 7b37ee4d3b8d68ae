// An item, and the items most like it with the statistics of each pair.

import { ask } from "../api.js";
import { fill, h } from "../dom.js";
import { fixed, short, signed, whole } from "../format.js";
import { card, empty, figures, itemLink, load, table, titleOf } from "../parts.js";

const SIMILARITIES = ["pearson", "cosine", "tanimoto", "euclidean", "euclidean_imputed"];

async function similar(item_id, similarity) {
  const { items } = await ask("similar_items", { item_id, similarity, n: 12 });
  if (!items.length) return empty("There is no other item to compare it with.");
  const pairs = await Promise.all(
    items.map((item) => ask("pair", { item_a: item_id, item_b: item.item_id })),
  );
  const row = (item, at) => {
    const { users, count, deviation, sequence } = pairs[at];
    return [
      itemLink(item),
      fixed(item.score),
      whole(users),
      whole(count),
      signed(deviation),
      short(sequence),
      h("span.muted", item.source),
    ];
  };
  return table(
    ["Item", "Score", "Shared users", "Rated both", "Deviation", "Sequence", "Source"],
    items.map(row),
  );
}

export function itemView(id) {
  const title = h("h1", { tabIndex: -1, dir: "auto" }, id);
  const [labels, facts, neighbours] = [h("p.labels"), h("dl.figures"), h("div.scrolls.numbers")];
  const options = [
    h("option", { value: "" }, "co-occurrence (default)"),
    SIMILARITIES.map((name) => h("option", name)),
  ];
  const choice = h("select", { ariaLabel: "Similarity" }, options);
  const showSimilar = () => load(neighbours, () => similar(id, choice.value || null));

  load(facts, async () => {
    const [item] = (await ask("search_items", { text: id, n: 1 })).items;
    if (item?.item_id !== id) throw new Error("No item has this id.");
    fill(title, titleOf(item));
    fill(
      labels,
      h("code", id),
      item.hidden && h("span.tag.bad", "hidden"),
      [...item.categories, ...item.tags].slice(0, 20).map((label) => h("span.tag", label)),
    );
    return figures({
      Users: whole(item.users),
      Ratings: whole(item.raters),
      "Mean rating": short(item.mean_rating),
    });
  });
  choice.onchange = showSimilar;
  showSimilar();

  const key = h(
    "p.footnote",
    "Deviation is how much higher people who rated both put this item than the other. " +
      "Sequence grows when the other comes soon after this one.",
  );
  return h(
    "div.page",
    h("header.subject", h("div.heading", title, labels), facts),
    card("Similar items", choice, neighbours, key),
  );
}
