// The worker's HTTP API. Addresses are relative, so the page also works under a proxy's prefix.

const KEY = "slopestream.key";
const TIMEOUT_MS = 15_000;
const POSITION_MS = 30_000; // a position can be lost for good, as when its topic is deleted
let written = { position: undefined, until: 0 };

export const hasKey = () => Boolean(sessionStorage.getItem(KEY));
export const setKey = (key) => sessionStorage.setItem(KEY, key);

export async function request(path, options) {
  // A header is bytes, one to a character.
  const key = String.fromCharCode(...new TextEncoder().encode(sessionStorage.getItem(KEY) ?? ""));
  const headers = { "Content-Type": "application/json", ...(key && { "X-API-Key": key }) };
  const response = await fetch(`api/${path}`, { ...options, headers }).catch(() => {
    throw new Error("The worker does not answer.");
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => ({}));
  const message = body.error?.message ?? body.errors?.[0].reason ?? `The server answered ${response.status}.`;
  throw Object.assign(new Error(message), { status: response.status });
}

async function post(path, body) {
  const options = { method: "POST", body: JSON.stringify(body), signal: AbortSignal.timeout(TIMEOUT_MS) };
  return (await request(path, options)).json();
}

/** A query that sees what this page has just published. */
export function ask(method, params) {
  return post(method, { ...params, after: Date.now() < written.until ? written.position : undefined });
}

export async function publish(event) {
  const { position } = await post("events", event);
  written = { position, until: Date.now() + POSITION_MS };
}
