// How the whole namespace is doing.

import { fill, h, refill } from "../dom.js";
import { bytes, whole } from "../format.js";
import { card, figures, reorder } from "../parts.js";
import { deadLetters, latestEvents, processes, trending } from "./lists.js";
import { metricCards } from "./metrics.js";
import { welcome } from "./welcome.js";

export function overviewPage() {
  const [greeting, size, trends, latest] = [h("div"), h("dl.card.figures"), h("div"), h("div")];
  const [workers, letters, letterCount] = [h("div.scrolls"), h("div"), h("span")];
  const metrics = metricCards();
  const element = h(
    "div.page",
    h("h1.unseen", "Overview"),
    greeting,
    size,
    h(
      "div.split",
      h(
        "div.metrics",
        metrics.map((metric) => metric.element),
      ),
      card("Trending", "users, fading with time", trends),
    ),
    h(
      "div.split",
      h("div.stack", card("Processes", "", workers), card("Dead letters", letterCount, letters)),
      card("Latest events", "newest first", latest),
    ),
  );

  function update(frame) {
    const { model } = frame;
    refill(greeting, frame.events === 0 && welcome(frame));
    refill(
      size,
      figures({
        Users: whole(model.users),
        Items: whole(model.items),
        Ratings: whole(model.ratings),
        Interactions: whole(model.interactions),
        "Item pairs": whole(model.pairs),
        "Redis memory": bytes(frame.redis_bytes),
      }),
    );
    for (const metric of metrics) metric.show(frame.points);
    reorder(trends, () => refill(trends, trending(frame.trending)));
    refill(latest, latestEvents(frame.latest));
    refill(workers, processes(frame));
    refill(letters, deadLetters(frame));
    fill(letterCount, frame.dead_letter_count ? `${whole(frame.dead_letter_count)} in all` : "");
  }
  return { element, update };
}
