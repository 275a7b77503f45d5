// The page decides nothing: all that it shows is a reply of the API, also for a moved threshold.

import { askForKey, byId, call, counted, make, percent, rendered, sentence } from "./common.js";
import { evidenceFor } from "./evidence.js";
import { inUse, requestAsked } from "./form.js";
import { explained, plainly } from "./wording.js";

const MEANS = {
  faithful: "how far the model agrees with itself, not the chance of being right",
  calibrated: "the chance of being right, as calibrated on labelled replies",
  grounded: "how well the passages support the reply, not the chance of being right",
  judged: "a judge's opinion, not the chance of being right",
};
const UNCERTIFIED = "uncertified: ";
// The list of claims says these in full.
const SHOWN_AS_CLAIMS = /^the context (contradicts|does not bear out) “[^;]*$/;

let promise = null;
let asked = null; // the request, and the policy's own reply to it
let waiting = null;
let pending = null; // the question that is being answered
let shownEvidence = null;

function say(text, isError = false) {
  byId("status").textContent = isError ? "" : text;
  byId("error").textContent = isError ? text : "";
}

function certificateOf({ certified, notes, fallback }) {
  if (certified) return `Certified: the policy ${promise ?? "bounds its share of wrong answers"}.`;
  if (fallback) return "Not certified: no promise covers the fallback model.";
  const why = notes.find((note) => note.startsWith(UNCERTIFIED))?.slice(UNCERTIFIED.length);
  const usual = promise ? "the policy's promise does not cover it" : "this server's policy promises no error rate";
  return plainly(`Not certified: ${why ?? usual}`);
}

/** What the figure is, and what lowered it. */
function confidenceOf({ confidence, mode, grounding, claims, signals, why_low: whyLow }) {
  if (confidence === null) return [whyLow ? plainly(whyLow) : "It has no confidence, as nothing could be checked."];
  const weakest = grounding && { ...grounding.claims?.find((own) => own.text === grounding.claim), ...grounding };
  const doubt = claims?.find((own) => own.verdict === "contradicted" && !own.dropped) ?? weakest;
  const isDoubted = doubt && doubt.verdict !== "supported";
  const isCapped = isDoubted && mode !== "calibrated" && confidence <= (doubt.groundedness ?? doubt.support) + 1e-9;
  const how = doubt?.verdict === "contradicted" ? "contradict" : "do not support";
  const lowered = isDoubted && `It is lowered because the passages ${how} “${doubt.plain ?? doubt.claim}”`;
  const isCombined = mode === "faithful" && signals?.filter((own) => own.value !== null).length > 1;
  const means = isCombined ? "the checks below taken together, not the chance of being right" : MEANS[mode];
  return [`Confidence ${percent(confidence)}: ${isCapped ? MEANS.grounded : means}.`, lowered || (whyLow && plainly(whyLow))];
}

function showText(id, text, html, isCode) {
  byId(id).replaceChildren(isCode ? make("pre", "", text) : rendered(html));
}

function showLines(id, lines) {
  byId(id).replaceChildren(...lines.filter(Boolean).map((line) => make("p", "", line)));
}

function show({ choices: [{ message, finish_reason: finish }], prudent: answer, html }) {
  const calls = (message.tool_calls ?? []).map(({ function: own }) => `${own.name}(${own.arguments})`);
  const isWithheld = answer.abstained && !answer.shadow && !answer.refused && answer.withheld !== false;
  const isJson = /^\s*[[{][^]*[\]}]\s*$/.test(message.content ?? "") && (answer.fields || asked.request.response_format);
  if (calls.length) showText("answer", [message.content, ...calls].filter(Boolean).join("\n"), null, true);
  else showText("answer", message.content, html[0], isJson);
  const isCutOff = [answer.reason, ...answer.notes].some((said) => /\b(reply|response|claim)\b.* cut off/.test(said));
  const cutOff = "It was cut off before its end, at the limit on length.";
  showLines("why", [
    calls.length && "The model calls a tool.",
    (finish === "length" || (isCutOff && !isWithheld)) && cutOff,
    answer.fallback && `This is from the fallback model, ${answer.fallback}. It was not checked, and has no confidence.`,
    isWithheld && !answer.fallback && "This stands in for the model's reply, which was withheld.",
    answer.refused && "The model declined to answer.",
    answer.abstained && answer.shadow && plainly(`The policy would withhold this: ${answer.reason}`),
    ...(isWithheld || answer.refused ? [] : confidenceOf(answer)),
    certificateOf(answer),
  ]);
  byId("withheld").hidden = !isWithheld;
  showText("withheld-text", answer.response, html[1], answer.fields);
  showLines("withheld-why", isWithheld ? [plainly(`Withheld: ${answer.reason}`), isCutOff && cutOff, ...confidenceOf(answer)] : []);
  // Left as it is where it has not changed, so that it stays open and keeps the focus.
  const evidence = JSON.stringify([answer.samples_id, answer.response, answer.claims, answer.signals]);
  if (evidence !== shownEvidence) byId("details").replaceChildren(...evidenceFor(answer));
  shownEvidence = evidence;
  const notes = answer.notes.filter((note) => !note.startsWith(UNCERTIFIED) && !SHOWN_AS_CLAIMS.test(note));
  byId("notes").replaceChildren(...notes.map((note) => make("li", "", plainly(note))));
  byId("threshold-error").textContent = "";
  byId("threshold-note").textContent = whyUnmoved(answer, isWithheld);
  byId("result").hidden = false;
}

function whyUnmoved(answer, isWithheld) {
  if (answer.refused) return "No threshold changes a refusal.";
  if (answer.shadow) return "This server only watches (--shadow), so it withholds nothing at any threshold.";
  const isAtZero = byId("threshold").value === "0";
  return isWithheld && isAtZero ? plainly(`No threshold lets this reply through: ${answer.reason}`) : "";
}

function showOwn() {
  waiting?.abort();
  const { prudent: answer } = asked.reply;
  const dropsClaims = "drop_below" in answer;
  const own = dropsClaims ? answer.drop_below : answer.threshold;
  byId("threshold-name").textContent = dropsClaims ? "Drop claims whose support is below" : "Withhold a reply whose confidence is below";
  byId("threshold").value = Math.round(100 * (own ?? 0));
  byId("threshold-value").textContent = `${percent(own ?? 0)} (the server's setting)`;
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
    counted(answer.samples_used, "sample"),
    counted(tokens, "token"),
    requests && `${counted(requests, "request")} to the model`,
    `${seconds.toFixed(1)} s`,
  ];
  byId("cost").textContent = `It took ${parts.filter(Boolean).join(", ")}.`;
}

/** Null if a newer request, or the user, has cancelled it. */
async function replyTo(body) {
  waiting?.abort();
  const { signal } = (waiting = new AbortController());
  try {
    const reply = await call("v1/chat/completions", { body, signal });
    const { content, refusal } = reply.choices[0].message;
    const texts = [content || refusal || "", reply.prudent.response ?? ""];
    return { ...reply, html: await call("markdown", { body: texts, signal }) };
  } catch (error) {
    if (error.name === "AbortError") return null;
    throw error;
  }
}

function stopWaiting() {
  if (document.activeElement === byId("cancel")) byId("question").focus();
  byId("cancel").hidden = true;
  pending = null;
}

async function ask(event) {
  event.preventDefault();
  try {
    const request = requestAsked();
    if (JSON.stringify(request) === pending) return;
    pending = JSON.stringify(request);
    byId("result").hidden = true;
    byId("cancel").hidden = false;
    say("Asking the model, and checking its reply…");
    const began = performance.now();
    const reply = await replyTo(request);
    if (!reply) return;
    asked = { request, reply };
    say("");
    showCost(reply, (performance.now() - began) / 1000);
    showOwn();
    describePolicy();
  } catch (error) {
    waiting?.abort();
    byId("result").hidden = true;
    if (error.field) byId("more").open = true;
    say(explained(error), true);
  }
  stopWaiting();
}

function cancel() {
  if (!pending) return;
  waiting.abort();
  stopWaiting();
  say("Cancelled.");
}

async function moveThreshold() {
  const threshold = byId("threshold").value / 100;
  byId("threshold-value").textContent = `${percent(threshold)} (for this reply only)`;
  byId("reset").hidden = false;
  const prudent = { ...asked.request.prudent, threshold, reuse: asked.reply.prudent.samples_id };
  try {
    const reply = await replyTo({ ...asked.request, prudent });
    if (reply) show(reply);
  } catch (error) {
    showOwn();
    byId("threshold-error").textContent = `The threshold was not moved. ${explained(error)}`;
    byId("threshold-error").scrollIntoView({ block: "nearest" });
  }
}

async function describePolicy() {
  try {
    const policy = await call("v1/policy");
    promise = policy.promise;
    const lines = [promise && `The policy ${promise}`, policy.uncertified, policy.drift].filter(Boolean);
    byId("policy").textContent = [sentence(`Model: ${policy.model}`), ...lines.map(plainly)].join(" ");
    if (byId("error").textContent.includes("PRUDENT_API_KEY")) say("");
  } catch (error) {
    say(explained(error), true);
  }
}

function showInUse() {
  byId("in-use").textContent = inUse() && `In use: ${inUse()}`;
}

byId("asking").addEventListener("submit", ask);
byId("asking").addEventListener("input", showInUse);
addEventListener("pageshow", showInUse); // a browser may fill the form in again
byId("ask").addEventListener("click", (event) => event.detail > 1 && event.preventDefault());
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
askForKey(describePolicy);
describePolicy();
