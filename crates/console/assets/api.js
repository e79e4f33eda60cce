// Calls to the server. A session is an HttpOnly cookie and a key. Browsers send a cookie to every port of a host, but
// only this origin can read the key.

/** @typedef {Record<string, any>} Json */
/** @typedef {Record<string, string | number | boolean | undefined>} Params */
/** @typedef {{params?: Params, body?: Json, headers?: Record<string, string>, signal?: AbortSignal}} Options */

const KEY = "hearth-key";
export const SIGNED_OUT = "hearth-signed-out";
const PRECONDITION_FAILED = 412;

export class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** What the page showed is gone, and something else has its name. */
export class Replaced extends Error {
  /** @param {string} what */
  constructor(what) {
    super(`${what} has been replaced since this page showed it. Reload to see the new one.`);
  }
}

/** @param {string} method @param {string} path Under /console/. @param {Options} options */
export async function request(method, path, { params = {}, body, headers, signal } = {}) {
  const given = Object.entries(params).filter(([, value]) => value !== undefined && value !== "");
  const query = given.map(([name, value]) => `${name}=${encodeURIComponent(String(value))}`).join("&");
  const response = await fetch(query ? `${path}?${query}` : path, {
    method,
    signal,
    body: body && JSON.stringify(body),
    headers: { "x-hearth-key": localStorage.getItem(KEY) ?? "", "content-type": "application/json", ...headers },
  }).catch(() => Promise.reject(new Error("The server does not answer. `hearth status` says whether it is running.")));
  if (response.ok) return response;
  const answer = await response.json().catch(() => ({}));
  const refusal = new Refusal(response.status, answer.error?.message ?? `The server answered ${response.status}.`);
  if (response.status === 401) dispatchEvent(new CustomEvent(SIGNED_OUT, { detail: refusal.message }));
  throw refusal;
}

/** @param {string} method @param {string} name Under /v1/. @param {Options} [options] @returns {Promise<Json>} */
export async function call(method, name, options) {
  return JSON.parse(await (await request(method, `api/v1/${name}`, options)).text(), sorted);
}

/** A map's keys come in any order, and would move about at each refresh. @param {string} _ @param {unknown} value */
function sorted(_, value) {
  if (!value || typeof value !== "object" || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
}

/** @param {string} name @param {Params} [params] */
export function get(name, params) {
  return call("GET", name, { params });
}

/** @param {string} name @param {Json} body */
export function post(name, body = {}) {
  return call("POST", name, { body });
}

/**
 * Gives `send` a request id, and the same one for the same request until that has succeeded, so that a lost answer makes
 * nothing twice. The tab keeps it through a reload.
 * @param {unknown[]} asked What tells this request from another. @param {(requestId: string) => Promise<Json>} send
 */
export async function once(asked, send) {
  const key = JSON.stringify(asked);
  // `randomUUID` is missing from a page that came by plain HTTP.
  const digits = [...crypto.getRandomValues(new Uint8Array(32))].map((byte) => (byte % 16).toString(16));
  const requestId = sessionStorage.getItem(key) ?? digits.join("");
  sessionStorage.setItem(key, requestId);
  const answer = await send(requestId);
  sessionStorage.removeItem(key);
  return answer;
}

/**
 * The resource as it is now, unless another has taken its name. For calls that cannot say which one they mean.
 * @param {string} what @param {Promise<Json>} loading @param {Json} shown @param {string} identity A field that never changes.
 */
export async function stillSame(what, loading, shown, identity) {
  const now = await loading;
  if (now[identity] !== shown[identity]) throw new Replaced(what);
  return now;
}

/** Every page of a list. @param {string} name @param {Params} params @returns {Promise<Json[]>} */
export async function getAll(name, params = {}, field = name.split("/").at(-1) ?? "") {
  const all = [];
  let pageToken = "";
  do {
    const page = await get(name, { ...params, pageSize: 1000, pageToken });
    all.push(...(page[field] ?? []));
    pageToken = page.nextPageToken;
  } while (pageToken);
  return all;
}

/** @param {string} path @param {Params} [params] @returns {Promise<Json>} */
export async function storage(path, params) {
  return (await request("GET", `api/storage/v1/${path}`, { params })).json();
}

/** @param {string} bucket @param {string} object */
export function objectPath(bucket, object) {
  return `api/storage/v1/b/${encodeURIComponent(bucket)}/o/${encodeURIComponent(object)}`;
}

/** A call for this generation of an object alone. @param {string} method @param {Json} object @param {Options} options */
export function onObject(method, { bucket, name, generation }, options = {}) {
  const params = { ...options.params, ifGenerationMatch: generation };
  return request(method, objectPath(bucket, name), { ...options, params }).catch((error) => {
    throw error.status === PRECONDITION_FAILED ? new Replaced(`gs://${bucket}/${name}`) : error;
  });
}

/** @param {Json} object @param {number} start @param {number} end Exclusive. */
export async function read(object, start, end) {
  if (start >= end) return new Blob();
  const options = { params: { alt: "media" }, headers: { range: `bytes=${start}-${end - 1}` } };
  return (await onObject("GET", object, options)).blob();
}

/** @param {string} path @returns {Promise<Json>} */
export async function overview(path) {
  return (await request("GET", `api/hearth/overview/${path}`)).json();
}

/** For what a page can do without: it may be deleted, or hidden from this user. @param {unknown} error */
export function unlessAbsent(error) {
  if (error instanceof Refusal && [403, 404].includes(error.status)) return undefined;
  throw error;
}

export function hasKey() {
  return localStorage.getItem(KEY) !== null;
}

/** @param {string} code */
export async function signIn(code) {
  const response = await request("POST", "session", { headers: { "x-hearth-key": code } });
  localStorage.setItem(KEY, (await response.json()).key);
}

export async function signOut() {
  await request("DELETE", "session");
  localStorage.removeItem(KEY);
}
