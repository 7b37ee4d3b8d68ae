// Whose list is shown, and where their new ratings go.

import { ask, publish } from "../api.js";

export const HISTORY = 100;

/** A null `user_id` is an anonymous visitor. Unless `stores`, ratings only ride along with the queries. */
export function person(user_id, stores) {
  const tried = new Map();

  const inline = () => {
    const entries = [...tried.values()];
    const rated = entries.filter((entry) => entry.rating != null);
    return {
      ratings: Object.fromEntries(rated.map((entry) => [entry.item_id, entry.rating])),
      viewed: entries.filter((entry) => entry.rating == null).map((entry) => entry.item_id),
    };
  };

  return {
    async recommend(options) {
      return (await ask("recommend", { user_id, ...(tried.size && inline()), ...options })).items;
    },

    async history() {
      const stored = user_id === null ? [] : (await ask("history", { user_id, n: HISTORY })).items;
      return [...[...tried.values()].reverse(), ...stored];
    },

    /** Without a rating it is a view. */
    async rate({ item_id, title }, rating) {
      if (!stores) tried.set(item_id, { item_id, title, rating, tried: true });
      else await publish({ type: rating == null ? "interaction" : "rating", user_id, item_id, rating });
    },

    /** Only items that the user had not seen are offered for rating, so a deletion is an exact undo. */
    async undo({ item_id }) {
      if (!stores) tried.delete(item_id);
      else await publish({ type: "delete", user_id, item_id });
    },
  };
}
