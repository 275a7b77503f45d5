// Reading the form into a request of the chat API.

import { byId, counted } from "./common.js";

const TYPES = ["object", "array", "string", "number", "integer", "boolean", "null"];
const KEYWORDS = ["properties", "$ref", "anyOf", "oneOf", "allOf", "enum", "const"];

const isObject = (value) => value !== null && typeof value === "object" && !Array.isArray(value);
const hasType = ({ type }) => type !== undefined && [type].flat().every((own) => TYPES.includes(own));
const isSchema = (value) => isObject(value) && (hasType(value) || KEYWORDS.some((word) => word in value));
const passages = () => byId("passages").value.split(/\n\s*\n/).filter((passage) => passage.trim());

/** A tool in OpenAI's chat form, from that form, a bare function, or the Responses or Anthropic form. */
function toolIn(given, place) {
  const { type, input_schema, inputSchema, ...own } = given?.function ?? given ?? {};
  if (type && type !== "function") throw new Error(`tool ${place + 1} is of the type “${type}”, and only functions work here`);
  if (typeof own.name !== "string") throw new Error(`tool ${place + 1} has no name`);
  const parameters = own.parameters ?? input_schema ?? inputSchema;
  if (parameters !== undefined && !(isSchema(parameters) || JSON.stringify(parameters) === "{}")) {
    throw new Error(`the parameters of the tool “${own.name}” are not a JSON schema`);
  }
  return { type: "function", function: { ...own, parameters } };
}

function structureIn(given) {
  if (Array.isArray(given)) {
    if (!given.length) throw new Error("the list of tools is empty");
    return { tools: given.map(toolIn) };
  }
  if (!isObject(given)) throw new Error("this is neither a list of tools nor a JSON schema");
  if (given.type === "json_object") return { response_format: { type: "json_object" } };
  if (isSchema(given)) return structureIn({ schema: given });
  if (given.tools || given.functions || given.response_format) {
    const parts = [given.tools ?? given.functions, given.response_format].filter(Boolean);
    return Object.assign(given.tool_choice ? { tool_choice: given.tool_choice } : {}, ...parts.map(structureIn));
  }
  const { type, ...named } = given.json_schema ?? given;
  if (isSchema(named.schema)) return { response_format: { type: "json_schema", json_schema: { name: "answer", ...named } } };
  const isFunction = ["function", "parameters", "input_schema", "inputSchema"].some((key) => key in given);
  if (isFunction || type === "function" || (given.name && given.description && Object.keys(given).length === 2)) {
    return structureIn([given]);
  }
  throw new Error('this is neither a tool nor a JSON schema. A schema has a "type", as in {"type": "object", "properties": {…}}, and a tool has a "name" and "parameters"');
}

function structure() {
  const text = byId("structure").value.trim();
  try {
    return text ? structureIn(JSON.parse(text)) : {};
  } catch (error) {
    const cause = error instanceof SyntaxError ? `it is not valid JSON (${error.message})` : error.message;
    throw Object.assign(new Error(`the box for tools or a schema cannot be used: ${cause}`), { field: "structure" });
  }
}

export function requestAsked() {
  return {
    messages: [{ role: "user", content: byId("question").value }],
    ...(passages().length ? { context: passages() } : {}),
    ...structure(),
    prudent: { samples: true, claims: byId("long").checked },
  };
}

/** What the folded part of the form adds to each question, in words. */
export function inUse() {
  const parts = [passages().length && counted(passages().length, "passage")];
  try {
    const { tools, response_format: format } = structure();
    parts.push(tools && counted(tools.length, "tool"), format && (format.json_schema ? "a JSON schema" : "JSON mode"));
  } catch {
    parts.push("text that is neither tools nor a schema");
  }
  return parts.filter(Boolean).join(", ");
}
