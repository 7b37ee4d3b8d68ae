// How well each algorithm does on the live stream, and what the blend has learnt from it.

import { barChart } from "./charts.js";
import { h, refill } from "./dom.js";
import { counted, fixed, percent, signed, whole } from "./format.js";
import { card, table } from "./parts.js";

/** The algorithms that have a figure, the best first, and the default picked out. */
function standings(accuracy, key, direction) {
  return Object.entries(accuracy)
    .filter(([, measured]) => measured[key] != null)
    .map(([label, measured]) => ({
      label,
      value: measured[key],
      color: label === "hybrid" ? "accent" : "faint",
    }))
    .sort((a, b) => direction * (a.value - b.value));
}

function chartCard(title, note, format, waiting) {
  const chart = barChart(title, format);
  const instead = h("p.empty", waiting);

  function show(rows) {
    instead.hidden = rows.length > 0;
    chart.show(rows);
  }
  return { element: card(title, note, chart.element, instead), show };
}

export function qualityPage() {
  const [learning, details, glossary] = [h("span"), h("div.scrolls.numbers"), h("dl.glossary")];
  const hits = chartCard(
    "Hit rate at 10",
    "higher is better",
    percent,
    "Measured once a user with a history likes or views another item.",
  );
  const errors = chartCard(
    "Rating error (RMSE)",
    "lower is better",
    fixed,
    "Measured once a user with a history rates another item.",
  );
  const weights = chartCard(
    "Weights of the blend",
    learning,
    signed,
    "Shown once the worker has loaded the model.",
  );
  weights.element.append(h("details", h("summary", "What the signals measure"), glossary));
  const element = h(
    "div.page",
    h(
      "header.heading",
      h("h1", "Quality on your own stream"),
      h(
        "p.muted",
        "A sample of the arriving events is predicted before it is learnt. A hit means that the item a user went on to like was in their top 10.",
      ),
    ),
    h(
      "div.halves",
      h("div.page", hits.element, errors.element, card("All figures", "", details)),
      weights.element,
    ),
  );

  function update({ learner }) {
    const accuracy = learner.accuracy;
    hits.show(standings(accuracy, "hit_rate", -1));
    errors.show(standings(accuracy, "rmse", 1));
    weights.show(
      learner.signals.map(({ name, weight, meaning }) => ({
        label: name,
        value: weight,
        color: weight < 0 ? "third" : "second",
        meaning,
      })),
    );
    refill(
      glossary,
      learner.signals.map(({ name, meaning }) => [h("dt", name), h("dd", meaning)]),
    );
    refill(
      learning,
      learner.pinned ? "pinned by the settings" : `learnt from ${counted(learner.samples, "sample")}`,
    );
    const row = ([name, of]) => [
      name,
      whole(of.lists),
      percent(of.hit_rate),
      fixed(of.ndcg),
      percent(of.coverage),
      whole(of.predictions),
      fixed(of.rmse),
      fixed(of.mae),
    ];
    const headings = ["Algorithm", "Lists", "Hit rate", "nDCG", "Coverage", "Predictions", "RMSE", "MAE"];
    refill(details, table(headings, Object.entries(accuracy).map(row)));
  }
  return { element, update };
}
