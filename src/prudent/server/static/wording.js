// The API speaks to programs. These put its notes and errors into the words of the page.

import { sentence } from "./common.js";

const NAMES = [
  [/\btools(?:\[|\.)(\d+)\]?[\w.]*/g, (_, place) => `tool ${Number(place) + 1}`],
  [/(?:the )?(?:request's schema|`?\b(?:response_format|json_schema)\b[\w.]*`?)/g, "the JSON schema"],
  [/`?\btool_choice\b`?/g, "the choice of tool"],
  [/`?\bmessages(?:\[0\]|\.0)[\w.]*`?/g, "the question"],
  [/`?(?:prudent\.)?\bcontext\b(?:`|(?=: ))|\b(?:the|a) context(?! (?:size|length|window))\b/g, "the pasted text"],
  [/\bthe (?:upstream|endpoint)\b/g, "the model's server"],
  [/\braise `?max_tokens`?/g, "start the server with a higher --max-tokens"],
  [/`([a-z]+(?:_[a-z]+)*)`/g, (_, name) => `--${name.replaceAll("_", "-")}`],
  [/`/g, ""],
];
const BY_CODE = {
  unknown_samples: "The server no longer has this reply's samples. Ask again.",
  body_too_large: "The question, passages and tools together are more than this server takes. Shorten them.",
  voids_certificate: "This server was started with --strict, so it only does what its certificate covers.",
};
const BY_STATUS = {
  0: (said) => `${said} Start it again with “prudent serve”, then try again.`,
  429: () => "The server is busy. Try again in a moment.",
  504: (said) => `The model took too long: ${said.toLowerCase()} Ask again, or start the server with a longer --deadline.`,
};
const OWN_CODES = ["invalid_request", "unsupported_parameter", "invalid_api_key", "internal_error", "host_not_allowed", "origin_not_allowed", "over_limit"];

/** What stands in curly quotes is the user's or the model's, and stays as it is. */
export function plainly(text) {
  const reworded = (part) => NAMES.reduce((said, [name, plain]) => said.replace(name, plain), part);
  return sentence(text.split(/(“[^”]*”)/).map((part, place) => (place % 2 ? part : reworded(part))).join(""));
}

export function explained({ message, status, code }) {
  const said = plainly(message);
  if (BY_CODE[code] || BY_STATUS[status]) return BY_CODE[code] ?? BY_STATUS[status](said);
  if (status === undefined || OWN_CODES.includes(code)) return said;
  if (status >= 500) return `The model did not answer. ${said} Check that its server is running, then ask again.`;
  return `The model's server turned this down. ${said}`;
}
