// The stream of frames. It is read with fetch, since an EventSource cannot send the key as a header.

import { request } from "./api.js";

const SILENCE_MS = 20_000;
const RETRY_MS = [500, 1000, 2000, 3000];

/** Follows the stream for as long as the tab is visible. Returns a function that connects afresh. */
export function follow({ onFrame, onLost, onLocked }) {
  let connection, timer;
  let failures = 0;

  function connectIn(milliseconds) {
    clearTimeout(timer);
    timer = setTimeout(connect, milliseconds);
  }

  function lose(error) {
    if (error.status === 401) return onLocked();
    onLost(error.message);
    connectIn(RETRY_MS[Math.min(failures++, RETRY_MS.length - 1)]);
  }

  async function connect() {
    clearTimeout(timer);
    connection?.abort();
    if (document.hidden) return;
    const own = (connection = new AbortController());
    try {
      for await (const frame of frames(own.signal)) {
        failures = 0;
        onFrame(frame);
      }
      lose(new Error("The connection to the worker was lost."));
    } catch (error) {
      if (!own.signal.aborted) lose(error);
    }
  }

  document.addEventListener("visibilitychange", connect);
  connect();
  return connect;
}

/** Each frame with all points so far, though only the new ones travel. */
async function* frames(signal) {
  let points = [];
  for await (const line of lines("dashboard/live", signal)) {
    if (!line.startsWith("data:")) continue;
    const frame = JSON.parse(line.slice("data:".length));
    points = [...points, ...frame.points].filter((point) => point.time > frame.time - frame.kept_seconds);
    yield { ...frame, points };
  }
}

async function* lines(path, signal) {
  // A connection can die without closing, as when a laptop sleeps.
  const silence = new AbortController();
  const watch = () => setTimeout(() => silence.abort(), SILENCE_MS);
  let watchdog = watch();
  try {
    const response = await request(path, { signal: AbortSignal.any([signal, silence.signal]) });
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let rest = ""; ;) {
      const { value, done } = await reader.read().catch(() => ({ done: true }));
      signal.throwIfAborted();
      if (done) return;
      clearTimeout(watchdog);
      watchdog = watch();
      const complete = (rest + value).split("\n");
      rest = complete.pop();
      yield* complete;
    }
  } finally {
    clearTimeout(watchdog);
  }
}
