// A list with the reasons for each entry, and buttons to rate it.

import { h } from "../dom.js";
import { exact, short, signed } from "../format.js";
import { empty, itemLink, keyed, table, titleOf } from "../parts.js";

// The blend explains itself by families of signals. Other algorithms' signals are shown by name.
const FAMILIES = new Map([
  ["popularity", "Popularity"],
  ["rating", "How it is rated"],
  ["together", "Often chosen together"],
  ["taste", "Rated alike"],
  ["content", "Similar content"],
  ["habit", "Fits their habits"],
]);
const signalName = (signal) => FAMILIES.get(signal) ?? signal;

/** Up to five ratings that span the scale, in round steps where it has them. */
function ratingSteps(scale) {
  if (!scale) return [];
  const [low, high] = scale;
  const steps = (n, first) =>
    Array.from({ length: n }, (_, at) => first + ((high - first) * at) / Math.max(n - 1, 1));
  if (Number.isInteger(low) && Number.isInteger(high) && high - low < 5) return steps(high - low + 1, low);
  return steps(5, low >= 0 && low <= high / 5 ? high / 5 : low);
}

function buttons(item, scale, rate) {
  const button = (label, text, rating) =>
    h("button", { type: "button", title: label, ariaLabel: label, onclick: () => rate(item, rating) }, text);
  const steps = ratingSteps(scale);
  const stars = steps.join() === "1,2,3,4,5"; // on any other scale, stars would hide the value
  const choices = steps.map((rating) => button(`Rate ${exact(rating)}`, stars ? "★" : exact(rating), rating));
  return h(
    stars ? "span.choices.stars" : "span.choices",
    { role: "group", ariaLabel: titleOf(item) },
    choices.length ? choices : button("Mark as viewed", "View"),
  );
}

function reasons({ explanation, source, score }) {
  const shares = (explanation ?? []).toSorted((a, b) => b.contribution - a.contribution);
  const helping = shares.filter((share) => share.contribution > 0);
  const items = [...new Set(helping.filter((share) => share.item_id != null).map(titleOf))].slice(0, 2);
  let summary = helping.length ? signalName(helping[0].signal) : "No personal signal";
  if (items.length) summary = `Because of ${items.join(" and ")}`;
  if (source !== "hybrid")
    summary = source === "popular_now" ? "Popular right now" : `Filled in by ${source}`;
  const named = new Set(shares.filter((share) => share.item_id != null).map((share) => share.signal));
  const row = (share) => [
    signalName(share.signal),
    share.item_id != null ? titleOf(share) : named.has(share.signal) && h("span.muted", "other items"),
    signed(share.contribution),
  ];
  const rows = [...shares.map(row), [h("strong", "Score"), "", h("strong", short(score))]];
  return h("details", h("summary", summary), table(["Signal", "From", "Share"], rows));
}

function movement(item, place, before) {
  if (!before.length) return null;
  const was = before.findIndex((other) => other.item_id === item.item_id);
  if (was < 0) return h("span.move.good", "new");
  return (
    was !== place &&
    h(was > place ? "span.move.good" : "span.move", `${was > place ? "↑" : "↓"} ${Math.abs(was - place)}`)
  );
}

export function recommendations(items, before, scale, rate) {
  if (!items.length) return empty("There is no item left that this user has not seen.");
  const row = (item, place) =>
    h(
      "li",
      h("div.grows", h("div.line", itemLink(item), movement(item, place, before)), reasons(item)),
      buttons(item, scale, rate),
    );
  return h(
    "ol.rows.ranked.recommendations",
    items.map((item, place) => keyed(item.item_id, row(item, place))),
  );
}
