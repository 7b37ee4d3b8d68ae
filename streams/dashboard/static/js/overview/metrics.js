// The figures over time, each as a card with its latest value and a chart.

import { timeChart } from "../charts.js";
import { h, refill } from "../dom.js";
import { duration, rate, tally } from "../format.js";
import { card } from "../parts.js";

// An axis reaches at least `scale`, so that a trifle does not look like a peak.
const METRICS = [
  {
    title: "Events",
    note: "stored",
    series: [{ key: "events", label: "a second", color: "accent" }],
    format: rate,
  },
  {
    title: "Queries",
    note: "all workers",
    series: [{ key: "queries", label: "a second", color: "second" }],
    format: rate,
  },
  {
    title: "Lag",
    note: "events waiting",
    series: [
      { key: "worker_lag", label: "for workers", color: "accent" },
      { key: "kafka_lag", label: "in Kafka", color: "third", optional: true },
    ],
    format: tally,
    scale: 50,
  },
  {
    title: "Freshness",
    note: "stored to queryable",
    series: [{ key: "freshness", label: "slowest worker", color: "accent" }],
    format: duration,
    scale: 0.001,
  },
  {
    title: "Query latency",
    note: "in the worker",
    series: [
      { key: "latency_median", label: "median", color: "second" },
      { key: "latency_p99", label: "p99", color: "third" },
    ],
    format: duration,
    scale: 0.001,
  },
];

export function metricCards() {
  return METRICS.map(({ title, note, series, format, scale = 10 }) => {
    const values = h("p.values");
    const chart = timeChart(title, series, format, scale);

    function show(points) {
      const last = points.at(-1) ?? {};
      const shown = series.filter(({ key, optional }) => !optional || last[key] != null);
      refill(
        values,
        shown.map(({ key, label, color }) => h(`span.${color}`, h("strong", format(last[key])), " ", label)),
      );
      chart.show(points);
    }
    return { element: card(title, note, values, chart.element), show };
  });
}
