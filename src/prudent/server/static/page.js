// The page decides nothing: all that it shows is a reply of the API, also for a moved threshold.

import { byId, call, make, percent, sentence } from "./common.js";
import { evidenceFor } from "./evidence.js";

const MEANS = {
  faithful: "the model's agreement with itself, not the chance of being right",
  calibrated: "the chance of being right, as calibrated",
  grounded: "how far the passages bear it out, not the chance of being right",
  judged: "a judge's opinion, not the chance of being right",
};
const ADVICE = {
  0: "Start it again with `prudent serve`, then ask again.",
  401: "Enter the key above; it is the server's PRUDENT_API_KEY.",
  429: "",
  502: "Check that the model's own server is running, then ask again.",
  504: "Ask again, or start the server with a longer --deadline.",
};
const UNCERTIFIED = "uncertified: ";

let promise = null;
let asked = null; // the request, and the policy's own reply to it
let waiting = null;
let shownEvidence = null;

const send = (path, body, signal) => call(path, { body, signal, key: byId("key").value });

function say(text, isError = false) {
  byId("status").textContent = isError ? "" : text;
  byId("error").textContent = isError ? text : "";
}

function explain(error) {
  if (error.status === 401) {
    byId("key-row").hidden = false;
    byId("key").focus();
  }
  const lead = error.status === 504 ? "The request timed out: " : "";
  say(`${sentence(lead + error.message)} ${ADVICE[error.status] ?? ""}`.replaceAll("`", "").trim(), true);
}

function structureAsked() {
  const text = byId("structure").value.trim();
  if (!text) return {};
  let given;
  try {
    given = JSON.parse(text);
  } catch (error) {
    throw new Error(`the tools or schema are not valid JSON: ${error.message}`);
  }
  if (Array.isArray(given) || given?.type === "function") return { tools: [given].flat() };
  return { response_format: { type: "json_schema", json_schema: { name: "answer", schema: given } } };
}

function requestAsked() {
  const passages = byId("passages").value.split(/\n\s*\n/).filter((passage) => passage.trim());
  return {
    messages: [{ role: "user", content: byId("question").value }],
    ...(passages.length ? { context: passages } : {}),
    ...structureAsked(),
    prudent: { samples: true, claims: byId("long").checked },
  };
}

function certificateOf({ certified, notes }) {
  if (certified) return `Certified: the policy ${promise ?? "bounds its share of wrong answers"}.`;
  const why = notes.find((note) => note.startsWith(UNCERTIFIED))?.slice(UNCERTIFIED.length);
  const usual = promise ? "the policy's promise does not cover it" : "this server's policy promises no error rate";
  return `Not certified: ${why ?? usual}.`;
}

function show({ choices: [{ message }], prudent: answer }) {
  const calls = (message.tool_calls ?? []).map(({ function: own }) => `${own.name}(${own.arguments})`);
  byId("answer").textContent = message.content ?? message.refusal ?? calls.join("\n");
  byId("answer").classList.toggle("code", Boolean(calls.length || (answer.fields && !answer.abstained)));
  const lines = [
    calls.length && "The model calls a tool.",
    answer.abstained && `${answer.shadow ? "The policy would abstain" : "Abstained"}: ${answer.reason}.`,
    !answer.abstained && answer.reason && sentence(answer.reason),
    answer.fallback && `This is from the fallback, ${answer.fallback}.`,
    answer.confidence !== null && `Confidence ${percent(answer.confidence)}: ${MEANS[answer.mode]}.`,
    certificateOf(answer),
  ];
  byId("why").replaceChildren(...lines.filter(Boolean).map((line) => make("p", "", line)));
  // Left as it is where it has not changed, so that it stays open and keeps the focus.
  const evidence = JSON.stringify([answer.samples_id, answer.response, answer.claims]);
  if (evidence !== shownEvidence) byId("details").replaceChildren(...evidenceFor(answer));
  shownEvidence = evidence;
  const notes = answer.notes.filter((note) => !note.startsWith(UNCERTIFIED));
  byId("notes").replaceChildren(...notes.map((note) => make("li", "", sentence(note))));
  byId("result").hidden = false;
}

function showOwn() {
  waiting?.abort();
  const { prudent: answer } = asked.reply;
  const dropsClaims = "drop_below" in answer;
  const own = dropsClaims ? answer.drop_below : answer.threshold;
  byId("threshold-name").textContent = dropsClaims ? "Drop claims below" : "Abstain below";
  byId("threshold").value = Math.round(100 * (own ?? 0));
  byId("threshold-value").textContent = `${percent(own ?? 0)} (the policy's own)`;
  byId("reset").hidden = true;
  show(asked.reply);
}

function showCost({ usage, prudent: answer }, seconds) {
  // A reply that was passed through has the upstream's usage, which leaves out the samples.
  const isForwarded = "withheld" in answer;
  const tokensIn = (counts) => (counts?.prompt_tokens ?? 0) + (counts?.completion_tokens ?? 0);
  const tokens = tokensIn(usage) + (isForwarded ? tokensIn(answer.usage) : 0);
  const requests = (answer.usage?.requests ?? 0) + Number(isForwarded);
  const parts = [
    `${answer.samples_used} samples`,
    `${tokens.toLocaleString("en")} tokens`,
    requests && `${requests} request${requests === 1 ? "" : "s"} to the model`,
    `${seconds.toFixed(1)} s`,
  ];
  byId("cost").textContent = `It took ${parts.filter(Boolean).join(", ")}.`;
}

/** Null if a newer request, or the user, has cancelled it. */
async function replyTo(request) {
  waiting?.abort();
  const own = (waiting = new AbortController());
  try {
    return await send("v1/chat/completions", request(), own.signal);
  } catch (error) {
    if (error.name === "AbortError") return null;
    throw error;
  }
}

function stopWaiting() {
  if (document.activeElement === byId("cancel")) byId("question").focus();
  byId("cancel").hidden = true;
}

async function ask(event) {
  event.preventDefault();
  byId("result").hidden = true;
  byId("cancel").hidden = false;
  say("Drawing and comparing samples…");
  const began = performance.now();
  try {
    let request;
    const reply = await replyTo(() => (request = requestAsked()));
    if (!reply) return;
    asked = { request, reply };
    say("");
    showCost(reply, (performance.now() - began) / 1000);
    showOwn();
    describePolicy();
  } catch (error) {
    explain(error);
  }
  stopWaiting();
}

function cancel() {
  if (byId("cancel").hidden) return;
  waiting.abort();
  stopWaiting();
  say("Cancelled.");
}

async function moveThreshold() {
  const threshold = byId("threshold").value / 100;
  byId("threshold-value").textContent = `${percent(threshold)} (for this answer only)`;
  byId("reset").hidden = false;
  const prudent = { ...asked.request.prudent, threshold, reuse: asked.reply.prudent.samples_id };
  try {
    const reply = await replyTo(() => ({ ...asked.request, prudent }));
    if (!reply) return;
    say("");
    show(reply);
  } catch (error) {
    showOwn();
    explain(error);
  }
}

async function describePolicy() {
  try {
    const policy = await send("v1/policy");
    promise = policy.promise;
    const lines = [`Model: ${policy.model}`, promise && `The policy ${promise}`, policy.uncertified, policy.drift];
    byId("policy").textContent = lines.filter(Boolean).map(sentence).join(" ");
    if (byId("error").textContent.includes("API key")) say("");
  } catch (error) {
    explain(error);
  }
}

byId("asking").addEventListener("submit", ask);
byId("cancel").addEventListener("click", cancel);
addEventListener("keydown", (event) => event.key === "Escape" && cancel());
byId("threshold").addEventListener("input", () => {
  byId("threshold-value").textContent = `${byId("threshold").value}%`;
});
byId("threshold").addEventListener("change", moveThreshold);
byId("reset").addEventListener("click", () => {
  showOwn();
  byId("threshold").focus();
});
byId("key").addEventListener("change", describePolicy);
describePolicy();
