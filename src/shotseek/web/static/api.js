// Calls to the server. A failure is an Error whose message says what to do.

import { h, toast } from "./dom.js";

export const address = (path, parameters) =>
  `api/${path}${parameters ? `?${new URLSearchParams(parameters)}` : ""}`;

async function call(url, options) {
  let response;
  try {
    response = await fetch(url, options);
  } catch (error) {
    if (options.signal?.aborted) throw error;
    throw new Error("The server does not answer. Start it again with `shotseek serve`.");
  }
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  throw new Error(detail ?? `The server answered with status ${response.status}. Its terminal may say why.`);
}

const send = (path, body, signal) =>
  call(`api/${path}`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
    signal,
  });

const warningsOf = (response) => JSON.parse(response.headers.get("Shotseek-Warnings") ?? "[]");

export const get = async (path, parameters, signal) =>
  (await call(address(path, parameters), { signal })).json();

export const getBlob = async (path, parameters, signal) =>
  (await call(address(path, parameters), { signal })).blob();

export async function post(path, body, signal) {
  const response = await send(path, body, signal);
  return { result: await response.json(), warnings: warningsOf(response) };
}

export async function upload(path, file, pairs = []) {
  return (await call(address(path, [["name", file.name], ...pairs]), { method: "POST", body: file })).json();
}

export async function download(path, body) {
  const response = await send(path, body);
  const [, name] = response.headers.get("Content-Disposition").match(/filename="(.*)"/);
  const href = URL.createObjectURL(await response.blob());
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  if (warningsOf(response).length) toast(warningsOf(response).join(" "));
}

/**
 * Run `work(value, signal)` whenever it is called with a new value, and abort the run before it.
 * A failure goes to `fail`. Calling with `again` runs it for an unchanged value too.
 */
export function latest(work, fail = () => {}) {
  let key, running;
  return async (value, again = false) => {
    if (key === JSON.stringify(value) && !again) return;
    key = JSON.stringify(value);
    running?.abort();
    const { signal } = (running = new AbortController());
    try {
      await work(value, signal);
    } catch (error) {
      if (!signal.aborted) fail(error);
    }
  };
}
