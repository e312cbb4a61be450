// The token is sent as a header and never as a cookie, so no other page can make the browser use it.

const TOKEN = "sparkyard.token", TOKEN_ID = "sparkyard.token-id";

export const token = () => localStorage.getItem(TOKEN);

/** Keeps a token. With its ID, it is this browser's alone, and signing out revokes it. */
export function signIn(secret, id = "") {
  localStorage.setItem(TOKEN_ID, id);
  localStorage.setItem(TOKEN, secret);
}

export function signOut() {
  const id = localStorage.getItem(TOKEN_ID);
  // If the servers cannot be reached, the token still expires by itself.
  if (id) send("DELETE", path`tokens/${id}`, { keepalive: true }).catch(() => {});
  localStorage.removeItem(TOKEN);
  localStorage.removeItem(TOKEN_ID);
}

/** A server's refusal. A status of 0 says that none answered. */
export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** Fills a path, escaping what is put in: path`runs/${id}`. */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

export async function send(method, route, { body, secret = token(), ...options } = {}) {
  let response;
  try {
    response = await fetch(`v1/${route}`, {
      method,
      headers: { Authorization: `Bearer ${secret}` },
      body: body && JSON.stringify(body),
      ...options,
    });
  } catch (error) {
    if (error.name === "AbortError") throw error;
    throw new Refusal(0, error.name === "TimeoutError" ? "the server is not answering; it may have no leader" : "the server cannot be reached");
  }
  if (response.ok) return response;
  const refusal = await response.json().catch(() => ({}));
  throw new Refusal(response.status, refusal.error ?? `the server answered ${response.status}`);
}

/** How long a page waits for an answer, in milliseconds. */
export const PATIENCE = 15_000;

export const get = async (route, options) => (await send("GET", route, { signal: AbortSignal.timeout(PATIENCE), ...options })).json();
export const post = async (route, body) => (await send("POST", route, { body })).json();

/** Fetches several routes at once: {runs: "runs"} gives {runs: ...}. A route that is false is left out. */
export async function getAll(routes) {
  const fetched = Object.entries(routes).map(async ([name, route]) => [name, route ? await get(route) : undefined]);
  return Object.fromEntries(await Promise.all(fetched));
}
