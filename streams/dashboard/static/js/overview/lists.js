// The lists of the overview.

import { h } from "../dom.js";
import { ago, bytes, counted, duration, tally, whole } from "../format.js";
import { empty, itemLink, keyed, table, userLink, verdict } from "../parts.js";

export function trending(items) {
  if (!items.length) return empty("Nothing is trending. Items show here once they have events with a time.");
  const row = (item) =>
    h(
      "li",
      h("div.grows", itemLink(item), h("small", item.categories.join(" · "))),
      h("progress", { max: items[0].score, value: item.score, ariaHidden: "true" }),
      h("span.figure", tally(item.score)),
    );
  return h(
    "ol.rows.ranked.trending",
    items.map((item) => keyed(item.item_id, row(item))),
  );
}

function action({ type, rating }) {
  const words = { delete: "deleted", forget_user: "forgotten", item: "catalogue" }[type];
  return words ? h("span.tag", words) : verdict(rating);
}

export function latestEvents(events) {
  if (!events.length) return empty("No event has arrived since this worker started.");
  const row = (event) =>
    h(
      "li",
      h("span.grows", event.item_id == null ? "A user" : itemLink(event)),
      event.user_id != null && h("span.who", userLink(event.user_id)),
      action(event),
    );
  return h("ul.rows.events", events.map(row));
}

function state({ problem, ready, age }) {
  if (problem) return h("span.pill.bad", "Held up");
  if (!ready) return h("span.pill.warn", "Loading");
  return age > 5 ? h("span.pill.warn", `Silent for ${whole(age)} s`) : h("span.pill.good", "Ready");
}

function duty(process) {
  if (process.role === "ingest") return `Reads ${counted(process.partitions, "partition")}`;
  if (!process.lease) return "Answers queries";
  return process.write_back_age > 5
    ? `Writes back, ${duration(process.write_back_age)} late`
    : "Answers, writes back";
}

export function processes(frame) {
  if (!frame.processes.length) return empty("No process has reported to Redis.");
  const row = (process) => [
    [
      h("span.tag", process.role),
      " ",
      process.name,
      process.name === frame.worker && h("span.muted", " (this one)"),
    ],
    state(process),
    duty(process),
    whole(process.events_behind ?? process.lag),
    bytes(process.memory_bytes),
  ];
  return table(["Process", "State", "Work", "Behind", "Memory"], frame.processes.map(row));
}

export function deadLetters({ dead_letters: letters, time }) {
  if (!letters.length)
    return empty("None. A Kafka message that is no valid event would show here, with the reason.");
  const row = (letter) =>
    h(
      "li",
      h("div.grows", h("span.bad", letter.reason), h("code", letter.payload || "(empty)")),
      h(
        "small",
        `${letter.topic}, partition ${letter.partition}, offset ${letter.offset} · ${ago(time - letter.time)}`,
      ),
    );
  return h("ul.rows.letters", letters.map(row));
}
