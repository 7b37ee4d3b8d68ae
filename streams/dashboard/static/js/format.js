// Numbers and times for people. Whatever is unknown is a dash.

const known = (format) => (value) => (value == null ? "–" : format(value));
const formatter = (options) => known(new Intl.NumberFormat("en", options).format);

export const whole = formatter({ maximumFractionDigits: 0 });
const rough = formatter({ maximumSignificantDigits: 2 });
export const short = formatter({
  maximumSignificantDigits: 3,
  maximumFractionDigits: 0,
  roundingPriority: "morePrecision",
});
export const tally = known((value) =>
  value < 1 ? short(value) : value < 10_000 ? whole(value) : compact(value),
);
const compact = formatter({ notation: "compact", maximumSignificantDigits: 3 });
export const exact = formatter({ maximumFractionDigits: 3 });
export const fixed = formatter({ minimumFractionDigits: 3, maximumFractionDigits: 3 });
export const percent = formatter({ style: "percent", minimumFractionDigits: 1 });
export const signed = formatter({
  signDisplay: "exceptZero",
  minimumFractionDigits: 2,
  maximumFractionDigits: 2,
});
export const rate = known((value) => (value < 10 ? rough(value) : whole(value)));
export const duration = known((seconds) =>
  seconds < 1 ? `${rough(seconds * 1000)} ms` : `${rough(seconds)} s`,
);
export const clock = (seconds) => new Date(seconds * 1000).toLocaleTimeString("en-GB");
export const counted = (n, noun) => `${whole(n)} ${noun}${n === 1 ? "" : "s"}`;

export const bytes = known((size) => {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(size, 1)) / 3));
  return `${short(size / 1000 ** power)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
});

const relative = new Intl.RelativeTimeFormat("en", { style: "narrow" });
const UNITS = { year: 31_557_600, month: 2_629_800, day: 86_400, hour: 3600, minute: 60 };

export function ago(seconds) {
  const [unit, size] = Object.entries(UNITS).find(([, size]) => seconds >= size) ?? [];
  return unit ? relative.format(-Math.floor(seconds / size), unit) : "just now";
}
