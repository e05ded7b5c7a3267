// Calls to the service. Each gives the reply that was asked for, or an Error that names the cause.
import { byId } from "./dom.js";

const SILENCE_SECONDS = 45; // with no byte moving either way, so a slow upload is not cut off
const BUSY_RETRIES = 5;
const JSON_TYPE = "application/json";
const NOT_THE_SERVICE =
  "Something other than the service answered, such as a sign-in page. Sign in from another tab, then try again.";

// What GET /models says, once it has answered: the findings, their wording and the formats.
export const catalogue = { findings: [], formats: {} };

function keyFault(message) {
  byId("key-field").classList.add("needed");
  return new Error(message);
}

function currentKey() {
  const key = byId("key").value.trim();
  if (/[‘’“”„«»]/.test(key)) throw keyFault("The API key has curly quotes in it. Enter the key alone, with no quotes.");
  if (/[^ -~]/.test(key)) {
    throw keyFault("The API key has an accented or invisible character in it, which cannot be sent. Type it again.");
  }
  return key;
}

function exchange(url, body, key, signal) {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const request = new XMLHttpRequest();
    let timer;
    const stop = (reason) => {
      reject(reason);
      request.abort();
    };
    const wait = () => {
      clearTimeout(timer);
      const silent = () => stop(new Error(`The service did not answer for ${SILENCE_SECONDS} seconds.`));
      timer = setTimeout(silent, SILENCE_SECONDS * 1000);
    };
    request.open(body ? "POST" : "GET", url);
    request.responseType = "blob";
    if (key) request.setRequestHeader("Authorization", `Bearer ${key}`);
    request.onprogress = request.upload.onprogress = wait;
    request.onload = request.onerror = () => resolve(request);
    request.onloadend = () => clearTimeout(timer);
    signal?.addEventListener("abort", () => stop(signal.reason));
    wait();
    request.send(body);
  });
}

// A browser reports a file that has gone just as it does a network that is down.
async function whyNoReply(body) {
  const files = body instanceof FormData ? [...body.values()] : [body].filter(Boolean);
  try {
    await Promise.all(files.map((file) => file.slice(0, 1).arrayBuffer()));
    return "The service could not be reached. It may be down, or you may need to sign in again from another tab.";
  } catch {
    return "The file has been moved or changed since it was added. Add it again.";
  }
}

async function parse(blob) {
  try {
    return JSON.parse(await blob.text());
  } catch {
    throw new Error(NOT_THE_SERVICE);
  }
}

async function faultOf({ status, response }, key) {
  if (response.type !== "application/problem+json") {
    const signIn = status < 400 || [401, 403, 407].includes(status);
    const cause = status === 413 ? "refused the file as too large" : `answered with error ${status}`;
    return new Error(signIn ? NOT_THE_SERVICE : `A proxy in front of the service ${cause}.`);
  }
  const { detail } = await parse(response);
  if (status !== 401 || !detail.includes("Bearer")) return new Error(detail.replaceAll("`", ""));
  if (!key) return keyFault("This service needs an API key. Enter yours at the top of the page.");
  const quoted = /^["']|["']$/.test(key) ? " Enter it with no quotes." : "";
  return keyFault(`The service does not accept this API key.${quoted}`);
}

export async function request(path, { query = {}, body, type = JSON_TYPE, signal } = {}) {
  const key = body && currentKey();
  for (let retries = BUSY_RETRIES; ; retries--) {
    const reply = await exchange(`${path}?${new URLSearchParams(query)}`, body, key, signal);
    if (!reply.status) throw new Error(await whyNoReply(body));
    if (reply.status === 200 && reply.response.type === type) return reply.response;
    if (reply.status !== 503 || !retries) throw await faultOf(reply, key);
    const seconds = Math.min(Number(reply.getResponseHeader("Retry-After")) || 2, 10);
    await new Promise((resume) => setTimeout(resume, 1000 * seconds));
  }
}

// `field` is one that the service's own reply has.
export async function requestJson(path, field, options) {
  const content = await parse(await request(path, options));
  if (!content?.[field]) throw new Error(NOT_THE_SERVICE);
  return content;
}

export async function screenFile(file, query, signal) {
  const { findings } = await requestJson("screen", "findings", { query, body: file, signal });
  if (!catalogue.findings.length) Object.assign(catalogue, await requestJson("models", "findings", { signal }));
  return findings;
}
