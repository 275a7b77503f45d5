import { askForKey, byId, call, counted, make, percent, rendered, sentence, table } from "./common.js";

const STATES = {
  holds: ["good", "Yes. Your labels confirm it."],
  broken: ["bad", "No. Your labels show more errors than it allows."],
  undecided: ["", "It is too early to tell. Label more replies."],
};

const line = (text, kind = "") => (text ? make("p", kind, text) : "");
const when = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
const mean = (total, count) => (total / count).toLocaleString("en", { maximumFractionDigits: total < 10 * count ? 1 : 0 });
const tile = (figure, name, remark) => make("div", "card", make("b", "", figure), line(name), line(remark, "faint"));

function figures({ replies, withheld, doubtful, requests, samples, tokens, policy }) {
  if (!replies) return [];
  const unit = requests || !samples ? "request" : "sample"; // a local model takes no requests
  const spent = unit === "request" ? requests : samples;
  const ofAll = (count) => `${count.toLocaleString("en")} of ${replies.toLocaleString("en")} replies`;
  const each = `${policy.passes_through ? "extra " : ""}${unit}s for each reply`;
  return [
    tile(percent(withheld / replies), policy.shadow ? "would be withheld" : "withheld", ofAll(withheld)),
    tile(percent(doubtful / replies), "doubtful or withheld", ofAll(doubtful)),
    tile(mean(spent, replies), each, tokens ? `${mean(tokens, replies)} tokens each, ${tokens.toLocaleString("en")} in all` : ""),
  ];
}

function certificate({ policy, audit, labels, uncertified, causes, under_policy: judged, command }) {
  const state = (kind, text) => make("p", kind, make("b", "", text));
  const sofar = line(`The log has ${counted(labels, "label")} so far.`, "faint");
  if (policy.uncertified) return [state("bad", "No."), line(sentence(policy.uncertified)), sofar];
  if (!audit) {
    const how = "A certificate promises that only a chosen share of the replies that go out are wrong. To get one, mark a random sample of these replies right or wrong.";
    return [state("", "This server has no certificate yet."), line(how), sofar];
  }
  return [
    state(...(STATES[audit.verdict] ?? ["", "It has not been tested on this traffic."])),
    line(sentence(audit.text), "text"),
    command ? make("div", "", line("To see how to certify it again, run:"), make("pre", "", command)) : "",
    uncertified ? line(`It did not cover ${uncertified.toLocaleString("en")} of the ${judged.toLocaleString("en")} replies that this policy judged:`, "bad") : "",
    ...causes.map(([cause, count]) => line(`${count.toLocaleString("en")}: ${sentence(cause)}`, "faint")),
    line(sentence(`The policy ${policy.promise}`), "faint"),
    sofar,
  ];
}

function drift({ drift: warning, audit, under_policy: judged, uncertified }) {
  if (warning) {
    const how = warning.includes("less sure") ? "less" : "more";
    return line(`Yes. The model is ${how} sure than it was in calibration, so the questions have changed and the certificate may not hold. Label some replies to find out.`, "bad");
  }
  if (!audit) return line("Without a certificate there is no baseline for an alarm. Compare the periods below.");
  if (judged === uncertified) return line("The certificate has covered no logged reply yet, so there is nothing to compare.");
  return line("There is no sign of it: the confidences are like those in calibration.");
}

function periods({ periods: found }) {
  const rows = found.map(({ period, replies, withheld, confidence }) => [
    period,
    replies.toLocaleString("en"),
    percent(withheld / replies),
    confidence === null ? "none" : percent(confidence),
  ]);
  return rows.length ? table(["Period (UTC)", "Replies", "Withheld", "Mean confidence"], rows) : "";
}

function doubtful({ id, time, question, html, confidence, withheld, why }, isShadow) {
  const sure = confidence === null ? "No confidence" : `Confidence ${percent(confidence)}`;
  const fate = withheld && !isShadow ? "Withheld" : withheld ? "Sent, and would be withheld" : "Sent";
  return make(
    "article",
    "card",
    make("p", "text", make("b", "", make("bdi", "", question))),
    rendered(html),
    line(`${fate}. ${sure}. ${why ? sentence(why) : ""}`, "faint"),
    line(`${when(time)}, id ${id}`, "faint"),
  );
}

async function load() {
  try {
    const found = await call("v1/traffic");
    const { replies, logged, since, log, latest, policy } = found;
    const which = replies < logged ? `The latest ${replies.toLocaleString("en")} of ${logged.toLocaleString("en")}` : `All ${replies.toLocaleString("en")}`;
    byId("scope").textContent = replies ? `${which} replies in ${log}, since ${when(since)}. Reload the page for newer ones.` : `${log} has no replies yet.`;
    byId("figures").replaceChildren(...figures(found));
    byId("certificate").replaceChildren(...certificate(found));
    byId("drift").replaceChildren(drift(found));
    byId("periods").replaceChildren(periods(found));
    byId("latest").replaceChildren(...(latest.length ? latest.map((own) => doubtful(own, policy.shadow)) : [line("There are none.")]));
    byId("view").hidden = !replies;
    byId("error").textContent = "";
    byId("key-row").hidden = true;
  } catch (error) {
    byId("scope").textContent = "";
    byId("error").textContent = sentence(error.message);
  }
}

askForKey(load);
load();
