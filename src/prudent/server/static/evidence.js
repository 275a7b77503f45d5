// What stands behind a reply: its claims, fields or rival answers, and the signals that were taken.

import { bar, counted, make, marked, percent, table } from "./common.js";

const BY_VERDICT = { supported: "strong", unsupported: "mixed", contradicted: "weak" };
const VERDICTS = { supported: "supported", unsupported: "not in the passages", contradicted: "contradicted" };
const SIGNALS = {
  logprobs: "The model's own probability for its words",
  schema: "Whether the reply fits the schema",
  context: "Support in the passages",
  review: "The model's review of its reply",
  samples: "Agreement when the model is asked again",
};

const quoted = (lead, text) => (text ? make("p", "faint", `${lead}: `, make("q", "", text)) : null);
const placeOf = (passage) => (Number.isInteger(passage) ? `Passage ${passage + 1}` : (passage ?? "The passage"));
const valueOf = ({ value, missing }) => (missing ? "(left out)" : JSON.stringify(value));
const section = (title, parts) => (parts.length ? [make("h2", "", title), ...parts] : []);

function levelOf({ support, verdict, contradicted }) {
  if (support === null) return "";
  if (verdict === "supported" && contradicted > 1 / 3) return "mixed";
  return BY_VERDICT[verdict] ?? ["weak", "mixed", "strong", "strong"][Math.floor(3 * support)];
}

function scored(share, name, kind) {
  return [make("span", "share", share === null ? "not checked" : percent(share)), name, bar(share ?? 0, kind)];
}

function meanings({ alternatives, response }) {
  return alternatives.map(({ text, share, samples = [] }) =>
    make(
      "details",
      "",
      make("summary", "", ...scored(share, make("bdi", "", text || "(blank or refused)"), text === response ? "chosen" : "")),
      make("ul", "faint", ...samples.map((sample) => make("li", "", make("bdi", "", sample)))),
    ),
  );
}

function fields(answer) {
  return Object.entries(answer.fields).map(([path, field]) => {
    const remark = field.verdict ? make("span", "faint", ` (${VERDICTS[field.verdict]})`) : null;
    const name = make("bdi", "", make("code", "", path), `: ${valueOf(field)}`, remark);
    const rivals = (field.rivals ?? []).map((rival) => make("li", "", `${percent(rival.share)} of the samples: `, make("bdi", "", valueOf(rival))));
    const others = rivals.length ? make("ul", "faint rivals", ...rivals) : null;
    return make("div", "line", ...scored(field.confidence, name, field.confidence > 0.5 ? "chosen" : ""), others);
  });
}

function claim(own) {
  const said = [VERDICTS[own.verdict], own.dropped && "dropped", own.pinned && "kept, as others depend on it"];
  const remark = said.filter(Boolean).join(", ");
  const text = make("bdi", `${levelOf(own)} ${own.dropped ? "dropped" : ""}`, ...marked(own.plain ?? own.text, [own.doubted]));
  const nearest = own.verdict === "unsupported" ? ", the nearest" : "";
  return make(
    "div",
    "line",
    ...scored(own.support, make("span", "", text, remark ? make("span", "faint", ` (${remark})`) : null), ""),
    quoted("Most likely wrong", own.doubted),
    quoted(own.verdict ? placeOf(own.passage) + nearest : "A sample agrees", own.evidence),
    quoted("A sample disagrees", own.against),
  );
}

function signals({ signals: taken }) {
  if (!taken?.length) return [];
  const rows = taken.map(({ name, value, requests, tokens }) => [
    SIGNALS[name] ?? name,
    value === null ? "no result" : percent(value),
    requests || tokens ? [requests && counted(requests, "request"), tokens && counted(tokens, "token")].filter(Boolean).join(", ") : "free",
  ]);
  return [Object.assign(table(["Signal", "Result", "Cost"], rows), { id: "signals" })];
}

export function evidenceFor(answer) {
  const { grounding: weakest, samples_used: samples } = answer;
  // Of JSON and tool calls, the server quotes the passages only for the weakest field.
  const alone = weakest ? [{ ...weakest, text: weakest.claim, support: weakest.groundedness }] : [];
  const title = answer.fields ? "The field with the least support" : "Each claim, and its support";
  return [
    ...section(title, (answer.claims ?? weakest?.claims ?? alone).map(claim)),
    ...(answer.fields
      ? section("Confidence in each field", fields(answer))
      : section(`What the model said in ${counted(samples, "sample")}`, meanings(answer))),
    ...section("What was checked, and what it cost", signals(answer)),
  ];
}
