// Requests and sockets to the console, with the page secret that the cookie alone lacks.
import { parseExactly } from "./json.js";

const STORAGE_KEY = "clawmcp-page-secret";
/** The `Date` header has whole seconds, so a smaller difference says nothing. */
const MIN_CLOCK_ERROR_MS = 3000;

let clockError = 0;

/** A refusal by the console, or the failure to reach it (`code` is then "unreachable"). */
export class ApiError extends Error {
  /** @param {{code: string, message: string, [detail: string]: any}} details */
  constructor(details) {
    super(details.message);
    this.code = details.code;
    this.details = details;
  }
}

/**
 * Sends JSON to a path under /api and returns the JSON answer.
 * @param {string} method
 * @param {string} path
 * @param {unknown} [body]
 * @param {AbortSignal} [signal]
 * @returns {Promise<any>}
 */
export async function api(method, path, body, signal) {
  const response = await fetch(path, { ...request(method, body), signal }).catch(() => {
    signal?.throwIfAborted();
    throw new ApiError({
      code: "unreachable",
      message: "The console does not answer. Is `clawmcp console` still running?",
    });
  });
  const difference = Date.parse(response.headers.get("date") ?? "") - Date.now();
  clockError = Math.abs(difference) > MIN_CLOCK_ERROR_MS ? difference : 0;
  const text = await response.text();
  if (!response.headers.get("content-type")?.startsWith("application/json")) {
    const reason = response.headers.get("content-type")?.startsWith("text/plain") ? text : response.statusText;
    throw new ApiError({
      code: "unreachable",
      message: `The request failed with status ${response.status}. ${reason}`,
    });
  }
  /** @type {any} */
  const answer = "rawJSON" in JSON ? parseExactly(text) : JSON.parse(text);
  if (response.ok) return answer;
  if (answer.error.code === "signed-out") dispatchEvent(new Event("signed-out"));
  throw new ApiError(answer.error);
}

/**
 * Sends a request that outlives the page. Browsers allow that up to 64 KiB.
 * @param {string} method
 * @param {string} path
 * @param {unknown} body
 */
export function apiOnLeaving(method, path, body) {
  fetch(path, { ...request(method, body), keepalive: true }).catch(() => {});
}

/**
 * @param {string} method
 * @param {unknown} body
 */
function request(method, body) {
  const headers = { "content-type": "application/json", "clawmcp-page-secret": pageSecret() };
  return { method, headers, body: JSON.stringify(body) };
}

/** The time by the console's clock, which a phone's may differ from. */
export function now() {
  return Date.now() + clockError;
}

/**
 * Opens a WebSocket. Its handler must accept the subprotocol `clawmcp`.
 * @param {string} path
 */
export function socket(path) {
  return new WebSocket(location.origin.replace(/^http/, "ws") + path, ["clawmcp", `page-secret.${pageSecret()}`]);
}

/** @param {string} secret A link's secret, or the console's token. */
export async function signIn(secret) {
  localStorage.setItem(STORAGE_KEY, (await api("POST", "/api/session", { secret })).pageSecret);
}

export async function signOut() {
  await api("DELETE", "/api/session");
  localStorage.removeItem(STORAGE_KEY);
}

function pageSecret() {
  return localStorage.getItem(STORAGE_KEY) ?? "";
}
