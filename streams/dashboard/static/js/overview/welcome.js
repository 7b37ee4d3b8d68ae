// What a newcomer sees while the namespace is empty.

import { hasKey } from "../api.js";
import { h } from "../dom.js";

const EVENT = '{"user_id": "tim", "item_id": "titanic", "rating": 4}';

export function welcome({ topic }) {
  const key = hasKey() ? ' -H "X-API-Key: $SLOPESTREAM_API_KEY"' : "";
  const step = (text, command) => h("div", h("h3", text), h("pre", command));
  return h(
    "section.card.welcome",
    h("h2", "No events yet"),
    h("p.muted", "The worker is running. This page fills as soon as the first event arrives."),
    h(
      "div.steps",
      step("Send a rating", `curl ${new URL("api/events", location.href)}${key} \\\n  -d '${EVENT}'`),
      step("Load a file", "slopestream publish ratings.csv"),
      topic
        ? step(`Produce to the Kafka topic ${topic}`, EVENT)
        : step("See it with invented data", "slopestream demo --port 0"),
    ),
  );
}
