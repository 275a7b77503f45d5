// Whatever a model or a file wrote goes in as text, through `make` or textContent. Only `rendered` takes markup.

export const byId = (id) => document.getElementById(id);
export const percent = (share) => `${Math.round(100 * share)}%`;
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1).replace(/(?<![.!?]”?)$/, ".");

export function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children.filter((child) => child !== null && child !== undefined));
  return element;
}

export function bar(share, kind = "") {
  const element = make("span", `bar ${kind}`);
  element.style.width = percent(share);
  return element;
}

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** The text, with each of `parts` marked where it first stands. */
export function marked(text, parts) {
  const spans = parts.filter((part) => part && text.includes(part)).map((part) => [text.indexOf(part), part.length]);
  const pieces = [];
  let reached = 0;
  for (const [start, length] of spans.sort((one, other) => one[0] - other[0])) {
    if (start < reached) continue;
    pieces.push(text.slice(reached, start), make("mark", "", text.slice(start, (reached = start + length))));
  }
  return [...pieces, text.slice(reached)];
}

export function table(heads, rows) {
  const line = (tag, cells) => make("tr", "", ...cells.map((cell) => make(tag, "", cell)));
  return make("table", "", make("thead", "", line("th", heads)), make("tbody", "", ...rows.map((row) => line("td", row))));
}

/** `html` must come from the server's Markdown renderer, which escapes the text's own tags. */
export function rendered(html) {
  return Object.assign(make("div", "markdown"), { dir: "auto", innerHTML: html });
}

/** The server's pages share the key until the tab is closed. `retry` runs when one is entered. */
export function askForKey(retry) {
  byId("key").value = sessionStorage.getItem("key") ?? "";
  byId("key").addEventListener("change", () => {
    sessionStorage.setItem("key", byId("key").value);
    retry();
  });
}

/** The reply's JSON. A failure has a `status`, which is 0 if the server was not reached. */
export async function call(path, { body, signal } = {}) {
  const headers = { "Content-Type": "application/json" };
  const key = byId("key").value.trim();
  if (key) headers.Authorization = `Bearer ${key.replace(/[^ -~]/g, "?")}`; // as a header must be
  const sent = body ? { method: "POST", body: JSON.stringify(body) } : {};
  let response;
  try {
    response = await fetch(path, { headers, signal, ...sent });
  } catch (error) {
    if (error.name === "AbortError") throw error;
    throw Object.assign(new Error(`the server at ${location.host} cannot be reached`), { status: 0 });
  }
  const reply = await response.json().catch(() => null);
  signal?.throwIfAborted();
  if (response.ok && reply && !reply.error) return reply;
  const { message, code, param } = typeof reply?.error === "string" ? { message: reply.error } : (reply?.error ?? {});
  let said = message ?? `the reply had the status ${response.status}, and no answer`;
  if (response.status === 401 && code === "invalid_api_key") {
    said = `${key ? "that key is wrong" : "this server needs a key"}. Enter the value of its PRUDENT_API_KEY above`;
    byId("key-row").hidden = false;
    byId("key").focus();
  }
  throw Object.assign(new Error(said), { status: response.status, code, param });
}
