import { askForKey, byId, call, make, marked, percent, rendered, sentence } from "./common.js";

const RISKS = [0.01, 0.02, 0.05, 0.1, 0.2, 0.3];
const TOO_SOON = 350; // milliseconds; nobody reads an item in less
const AIMS = { translation: "Bad rows left unread, at most", run: "Failures among the accepted runs, at most" };

let shown = null;
let isBusy = false;
let lastMark = {};
let outlook = Promise.resolve();
let isOutlookQueued = false;

const savedIn = ({ marked: count, sheet }) => `${count} marked, and saved in ${sheet}.`;

function explain(error, lead = "") {
  const advice = error.status === 0 ? " Run the same command again; your earlier marks are saved." : "";
  byId("error").textContent = sentence(lead + error.message) + advice;
}

function part([name, text], quotes = []) {
  const body = make("p", "text", ...marked(text || "(empty)", quotes));
  body.dir = "auto";
  return make("section", "", make("h2", "faint", name), body);
}

function judged({ judged: [name, text], html }) {
  const card = Object.assign(part([name, text]), { className: "card" });
  const view = html && rendered(html);
  if (view && view.textContent.replace(/\s/g, "") !== text.replace(/\s/g, "") && !/^\s*[[{<]/.test(text)) {
    card.append(view, make("details", "faint", make("summary", "", "The exact text"), card.lastChild));
  }
  return card;
}

function evidence({ evidence: pairs }, kind) {
  const title = kind === "run" ? "Steps to look at" : "The nearest sentence in the documents, which may or may not agree";
  const lines = pairs.map(([own, quote]) => make("li", "", make("bdi", "", own), make("p", "faint", kind === "run" ? sentence(quote) : make("q", "", quote))));
  return lines.length ? [make("section", "", make("h2", "faint", title), make("ul", "evidence", ...lines))] : [];
}

function show(state) {
  shown = state;
  const { kind, place, total, item, correct } = state;
  const question = kind === "run" ? "Did the agent do the right thing?" : `Is this ${kind} right?`;
  byId("title").textContent = item ? question : `Every ${kind} is marked`;
  byId("place").textContent = item ? `${place + 1} of ${total}` : "";
  const quotes = kind === "run" ? [] : (item?.evidence ?? []).map(([, quote]) => quote);
  const parts = item ? [...item.before.map((own) => part(own, quotes)), judged(item), ...evidence(item, kind)] : [];
  if (correct !== null) parts.push(make("p", "", make("b", "", `You marked it ${correct ? "right" : "wrong"}.`)));
  const sources = (item?.after ?? []).map((own) => part(own, quotes));
  const beside = Object.assign(make("div", "", ...sources), { id: "sources", tabIndex: 0 });
  byId("item").replaceChildren(make("div", "", ...parts), ...(sources.length ? [beside] : []));
  const first = beside.querySelector("mark");
  if (first) beside.scrollTop = first.offsetTop - beside.clientHeight / 2;
  const isOff = { right: !item, wrong: !item, back: place === 0, on: correct === null };
  for (const [id, off] of Object.entries(isOff)) byId(id).setAttribute("aria-disabled", off);
  byId("saved").textContent = savedIn(state);
  byId("aim").textContent = AIMS[kind] ?? `Wrong ${kind}s among those that go out, at most`;
  byId("error").textContent = "";
}

/** One at a time, and of those that wait only the latest. */
function refreshOutlook() {
  if (isOutlookQueued) return;
  isOutlookQueued = true;
  outlook = outlook.then(async () => {
    isOutlookQueued = false;
    try {
      const { share, text, command } = await call(`outlook?risk=${byId("risk").value}`);
      byId("nearness").value = share;
      byId("outlook").textContent = text;
      byId("command").textContent = command;
    } catch (error) {
      byId("outlook").textContent = sentence(error.message);
    }
  });
}

async function mark(correct) {
  try {
    show(await call("mark", { body: { key: shown.item.key, correct, was: shown.correct } }));
  } catch (error) {
    if (error.status === 409) show(await call(`item?place=${shown.place}`));
    explain(error, "This mark was not saved: ");
  }
  refreshOutlook();
}

/** A second press in quick succession is for an item that was not yet read, so it is ignored. */
async function act(id, { timeStamp, detail }) {
  if (isBusy || !shown || byId(id).getAttribute("aria-disabled") === "true") return;
  const isMark = id === "right" || id === "wrong";
  if (isMark && (detail === 2 || (id === lastMark.id && timeStamp - lastMark.timeStamp < TOO_SOON))) {
    byId("saved").textContent = `${savedIn(shown)} A double press counts once.`;
    return;
  }
  lastMark = isMark ? { id, timeStamp } : {};
  isBusy = true;
  try {
    if (isMark) await mark(id === "right");
    else show(await call(`item?place=${shown.place + (id === "on" ? 1 : -1)}`));
    scrollTo(0, 0);
  } catch (error) {
    explain(error);
  }
  isBusy = false;
}

async function keepRisk() {
  refreshOutlook();
  await call("risk", { body: { risk: Number(byId("risk").value) } }).catch((error) => explain(error, "This rate was not saved: "));
}

async function begin() {
  try {
    show(await call("item"));
    byId("risk").replaceChildren();
    for (const risk of [...new Set([...RISKS, shown.risk])].sort((one, other) => one - other)) {
      const name = RISKS.includes(risk) ? percent(risk) : `${+(100 * risk).toPrecision(6)}%`;
      byId("risk").add(new Option(name, risk, false, risk === shown.risk));
    }
    byId("key-row").hidden = true;
    byId("desk").hidden = false;
    refreshOutlook();
  } catch (error) {
    explain(error);
  }
}

addEventListener("keydown", (event) => {
  const id = { y: "right", n: "wrong", arrowleft: "back", arrowright: "on" }[event.key?.toLowerCase()];
  const isPlain = !(event.repeat || event.ctrlKey || event.metaKey || event.altKey);
  if (!id || !isPlain || event.target === byId("key")) return;
  event.preventDefault();
  act(id, event);
});
for (const id of ["right", "wrong", "back", "on"]) byId(id).addEventListener("click", (event) => act(id, event));
byId("risk").addEventListener("change", keepRisk);
byId("traffic").hidden = !location.pathname.endsWith("/label/");
askForKey(begin);
begin();
