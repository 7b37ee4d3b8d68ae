// One box that finds users and items. While it is blank and nothing is open, it suggests some.

import { ask } from "../api.js";
import { h } from "../dom.js";
import { counted } from "../format.js";
import { card, empty, explore, itemLink, load, userLink } from "../parts.js";

const TYPING_PAUSE_MS = 150;

async function matches(text) {
  const params = { text, n: 10 };
  const [{ users }, { items }] = await Promise.all([
    ask("search_users", params),
    ask("search_items", params),
  ]);
  const userRow = (user) =>
    h("li", h("span.grows", userLink(user.user_id)), h("small", counted(user.items, "item")));
  const itemRow = (item) =>
    h(
      "li",
      h("span.grows", itemLink(item)),
      h("small", [...item.categories.slice(0, 2), counted(item.users, "user")].join(" · ")),
    );
  const list = (rows, noun) =>
    rows.length
      ? h("ul.rows", rows)
      : empty(text ? `No ${noun} matches.` : `No ${noun}s yet. They come with the first event.`);
  return [
    card(
      "Users",
      text ? "by the start of their id" : "pick one to see their list",
      list(users.map(userRow), "user"),
    ),
    card("Items", text ? "by id or title" : "the most used", list(items.map(itemRow), "item")),
  ];
}

export function searchView() {
  const input = h("input", {
    type: "search",
    placeholder: "Find a user or an item",
    ariaLabel: "Find a user or an item",
    maxLength: 500,
  });
  const results = h("div.halves");
  const form = h(
    "form.search",
    { role: "search" },
    input,
    h("a.button", { href: explore({ visitor: "" }) }, "New visitor"),
  );
  let view, timer;

  async function search() {
    clearTimeout(timer);
    const text = input.value.trim();
    view.hidden = Boolean(text);
    results.hidden = !text && view.hasChildNodes();
    if (!results.hidden) await load(results, () => matches(text));
  }

  input.oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(search, TYPING_PAUSE_MS);
  };
  form.onsubmit = async (event) => {
    event.preventDefault();
    await search();
    results.querySelector("a")?.click();
  };
  // A link to what is already open changes no address, and must still close the results.
  results.onclick = ({ target }) => {
    if (target.href === location.href) reset(view);
  };

  /** Clears the box. `under` is what the results stand in for while there is a search. */
  function reset(under) {
    view = under;
    input.value = "";
    search();
  }
  return { form, results, reset };
}
