// A user's history beside their recommendations, which can be rated.

import { ask } from "../api.js";
import { h } from "../dom.js";
import { ago, exact } from "../format.js";
import { card, empty, itemLink, load, reorder, titleOf, toast, userLink, verdict } from "../parts.js";
import { comparison } from "./comparison.js";
import { HISTORY, person } from "./person.js";
import { recommendations } from "./recommendations.js";

function historyList(entries, now) {
  if (!entries.length) return empty("Nothing yet. Rate an item, and the list becomes personal.");
  const when = ({ tried, timestamp }) =>
    tried ? "not stored" : timestamp == null ? "undated" : ago(now - timestamp);
  const row = (entry) =>
    h("li", h("span.grows", itemLink(entry)), h("small", when(entry)), verdict(entry.rating));
  return h("ul.rows.events", entries.map(row));
}

async function neighbours(user_id) {
  const { users } = await ask("similar_users", { user_id, n: 4 });
  return (
    users.length > 0 && [
      h("span.muted", "Similar users"),
      users.map((user) => h("span.tag", userLink(user.user_id))),
    ]
  );
}

/** `current()` gives the latest frame. */
export function userView(id, current) {
  const stores = id !== null && current().may_write;
  const who = person(id, stores);
  const [similar, history, list, others] = [h("p.labels"), h("div.history"), h("div"), h("div.comparison")];
  let shown = [];

  async function refresh() {
    const answer = who.recommend({ n: 10, explain: true });
    const drawList = async () => {
      const before = shown;
      shown = await answer;
      return recommendations(shown, before, current().scale, rate);
    };
    await Promise.all([
      reorder(list, () => load(list, drawList)),
      load(history, async () => historyList(await who.history(), current().time)),
      load(others, () => comparison(who, current().algorithms)),
    ]);
  }

  /** Makes a change and redraws. The keyboard stays at the same place in the list. */
  async function change(action, place, ...message) {
    if (list.inert) return;
    list.inert = true;
    try {
      await action();
      await refresh();
      toast(message);
    } catch (error) {
      toast(error.message);
    }
    list.inert = false;
    list.querySelectorAll("li")[place]?.querySelector("a").focus({ preventScroll: true });
  }

  function rate(item, rating) {
    const place = shown.indexOf(item);
    const undo = h(
      "button",
      { type: "button", onclick: () => change(() => who.undo(item), place, "Undone.") },
      "Undo",
    );
    const done = rating == null ? "Viewed" : `Rated ${exact(rating)}`;
    change(() => who.rate(item, rating), place, h("span.grows", `${done}: ${titleOf(item)}`), undo);
  }

  if (id !== null) load(similar, () => neighbours(id));
  refresh();

  const note = stores ? "a rating here is a real event" : "ratings here are tried out, never stored";
  return h(
    "div.page",
    h("header.subject", h("h1", { tabIndex: -1, dir: "auto" }, id ?? "A new visitor"), similar),
    h("div.split", card("Recommendations", note, list), card("History", `the newest ${HISTORY}`, history)),
    card("Algorithms side by side", "marked: also in the hybrid’s top 10", others),
  );
}
