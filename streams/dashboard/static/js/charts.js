// Chart.js, in the page's own colours.

import { h } from "./dom.js";
import { clock } from "./format.js";

const { Chart } = globalThis;
const SHORTEST_SPAN = 30; // seconds
const TICK_STEPS = [10, 30, 60, 120, 300];

Chart.defaults.font = { ...Chart.defaults.font, family: "Inter, system-ui, sans-serif", size: 11 };
Object.assign(Chart.defaults, { animation: false, maintainAspectRatio: false });
Chart.defaults.plugins.legend.display = false;

const palette = new Map();

/** A colour of the theme. A canvas cannot read CSS, and Chart.js asks again for every point. */
function color(name, alpha = 1) {
  const key = `${name} ${alpha}`;
  if (!palette.has(key)) {
    const value = getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
    palette.set(key, Chart.helpers.color(value).alpha(alpha).rgbString());
  }
  return palette.get(key);
}

function redraw() {
  palette.clear();
  for (const chart of Object.values(Chart.instances)) chart.update();
}
addEventListener("themechange", redraw);
document.fonts.addEventListener("loadingdone", redraw);

const themed = (name, alpha) => () => color(name, alpha);

function axis(ticks, withGrid) {
  return {
    border: { display: false },
    grid: { display: withGrid, color: themed("line"), drawTicks: false },
    ticks: { color: themed("muted"), padding: 6, maxRotation: 0, ...ticks },
  };
}

/** Its ticks count back from the newest point, so they stand still while the lines move. */
function timeAxis() {
  function callback(time) {
    const seconds = Math.round(this.max - time);
    if (!seconds) return "now";
    return seconds % 60 ? `−${seconds}s` : `−${seconds / 60}m`;
  }

  function afterBuildTicks(scale) {
    const span = scale.max - scale.min;
    const step = TICK_STEPS.find((step) => span / step <= 4) ?? TICK_STEPS.at(-1);
    scale.ticks = [];
    for (let value = scale.max; value >= scale.min; value -= step) scale.ticks.unshift({ value });
  }
  return { ...axis({ align: "inner", callback }, false), type: "linear", afterBuildTicks };
}

function mount(config) {
  const canvas = h("canvas", { role: "img" });
  return { element: h("div.chart", canvas), canvas, chart: new Chart(canvas, config) };
}

/** Lines over time. Each of `series` has a `key` of the points, a `label` and a `color`. */
export function timeChart(title, series, format, suggestedMax) {
  const datasets = series.map((one, index) => ({
    label: one.label,
    borderColor: themed(one.color),
    backgroundColor: themed(one.color, 0.1),
    fill: index === 0,
    borderWidth: 1.75,
    cubicInterpolationMode: "monotone",
    // A value between two gaps has no line, so it needs a dot.
    pointRadius: ({ dataset: { data }, dataIndex: at }) =>
      (data[at - 1]?.y ?? data[at + 1]?.y) == null ? 1.5 : 0,
  }));
  const callbacks = {
    title: ([item]) => clock(item.parsed.x),
    label: (item) => `${item.dataset.label}: ${format(item.parsed.y)}`,
  };
  const y = { ...axis({ maxTicksLimit: 4, callback: format }, true), min: 0, suggestedMax, grace: "10%" };
  const { element, canvas, chart } = mount({
    type: "line",
    data: { datasets },
    options: {
      parsing: false,
      interaction: { mode: "index", intersect: false },
      plugins: { tooltip: { callbacks, displayColors: false } },
      scales: { x: timeAxis(), y },
    },
  });
  canvas.ariaLabel = `${title} over the last minutes`;

  function show(points) {
    if (!points.length) return;
    const now = points.at(-1).time;
    Object.assign(chart.options.scales.x, { min: Math.min(points[0].time, now - SHORTEST_SPAN), max: now });
    series.forEach(({ key }, index) => {
      chart.data.datasets[index].data = points.map((point) => ({ x: point.time, y: point[key] }));
    });
    chart.update();
  }
  return { element, show };
}

/** Horizontal bars, each with its figure on the right. `show` takes rows of `label`, `value` and `color`. */
export function barChart(title, format) {
  let rows = [];
  const names = axis({ autoSkip: false, color: themed("text"), font: { size: 12 } }, false);
  const { element, canvas, chart } = mount({
    type: "bar",
    data: {
      datasets: [
        {
          backgroundColor: ({ dataIndex }) => color(rows[dataIndex]?.color ?? "accent"),
          borderRadius: 4,
          maxBarThickness: 16,
        },
      ],
    },
    options: {
      indexAxis: "y",
      interaction: { mode: "index", axis: "y", intersect: false },
      plugins: {
        tooltip: {
          displayColors: false,
          callbacks: { label: ({ dataIndex, raw }) => rows[dataIndex].meaning ?? format(raw) },
        },
      },
      scales: {
        x: axis({ maxTicksLimit: 5, callback: format }, true),
        y: names,
        figures: { ...names, type: "category", axis: "y", position: "right", offset: true },
      },
    },
  });

  function show(next) {
    rows = next;
    element.hidden = !rows.length;
    element.style.setProperty("--rows", rows.length);
    canvas.ariaLabel = `${title}: ${rows.map((row) => `${row.label} ${format(row.value)}`).join(", ")}`;
    chart.data.labels = rows.map((row) => row.label);
    chart.data.datasets[0].data = rows.map((row) => row.value);
    chart.options.scales.figures.labels = rows.map((row) => format(row.value));
    chart.update();
  }
  element.classList.add("bars");
  return { element, show };
}
