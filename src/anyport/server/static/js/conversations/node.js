// One node of the transcript, and the items in it.

/** @import { Category, Child, Item, Part, TranscriptNode } from "../types.js" */
import { h } from "../dom.js";
import { estimate, gist } from "../format.js";
import { icon } from "../icons.js";
import { callArguments, callGist, folded, marked, media, prose, verbatim } from "../text.js";
import { iconButton } from "../widgets.js";
import * as actions from "./actions.js";

/**
 * @typedef {object} Look
 * @property {RegExp | null} pattern
 * @property {Set<string>} unfolded The ids of the items that are shown in full.
 */

const LINES = { system: 3, user: 8, assistant: 14, tool_output: 4, tools: 0 };
const LARGE_TOKENS = 2000;

/** @param {string} role @param {Part} [item] @returns {Category} */
export function categoryOf(role, item) {
  if (item?.type === "result") return "tool_output";
  if (role === "system" || role === "developer") return "system";
  return role === "assistant" ? "assistant" : "user";
}

/** @param {TranscriptNode} node @param {Look} look @returns {Child} */
export function nodeContent(node, look) {
  const items = callsWithResults(node.items).map((item) =>
    h(
      "div",
      { class: `item ${item.type}${item.is_error ? " failed" : ""}`, "data-item": item.id },
      h("div", "content", itemContent(item, LINES[categoryOf(node.role, item)], look)),
      h("span", "size", node.items.length > 1 && size(item.tokens)),
      !node.locked && h("div", "actions", itemActions(item, node)),
    ),
  );
  return [
    h(
      "div",
      "node-head",
      h("input", { type: "checkbox", "aria-label": "Select", "data-key": "select", tabindex: -1 }),
      h("span", "role", node.role),
      node.locked && h("span", "tag", icon("lock"), "locked"),
      node.edited && h("span", "tag", isInserted(node) ? "inserted" : "edited"),
      h("span", "size", size(node.tokens)),
      h("div", "actions", nodeActions(node)),
    ),
    items,
  ];
}

/** A height in pixels for a node that has not been drawn yet. @param {TranscriptNode} node */
export function roughHeight(node) {
  /** @param {Item} item */
  const lines = (item) =>
    isLine(item) ? 1 : Math.min(1 + item.text.length / 90, LINES[categoryOf(node.role, item)] + 1);
  return Math.round(node.items.reduce((sum, item) => sum + 6 + 19 * lines(item), 36));
}

/** @param {Part} item @param {number} lines @param {Look} look @param {string} [id] @returns {Child} */
export function partContent(item, lines, { pattern, unfolded }, id = "") {
  /** @param {boolean} open */
  const onToggle = (open) => void (open ? unfolded.add(id) : unfolded.delete(id));
  if (!isLine(item)) {
    const draw = item.type === "result" ? verbatim : prose;
    return (
      item.text && folded(item.text, draw, { lines, pattern, open: unfolded.has(id), onToggle })
    );
  }
  const isCall = item.type === "call";
  const line = isCall ? callGist(item) : gist(item.text);
  const summary = h(
    "summary",
    { "data-key": id },
    h("b", {}, marked(item.name ?? "Reasoning", pattern)),
    h("span", "gist", marked(line, pattern)),
  );
  const details = h("details", {}, summary);
  const body = () =>
    item.type === "reasoning" ? prose(item.text, pattern) : callArguments(item, pattern);
  details.open = unfolded.has(id) || Boolean(pattern?.test(item.text) && !pattern.test(line));
  if (details.open) details.append(body());
  summary.addEventListener("click", () => {
    onToggle(!details.open);
    if (details.children.length === 1) details.append(body());
  });
  return details;
}

/** @param {Part} item */
const isLine = (item) => ["call", "reasoning", "opaque"].includes(item.type);

/** @param {TranscriptNode} node */
const isInserted = (node) => Object.values(node.source_map).every((place) => place === null);

/** @param {number} tokens */
const size = (tokens) =>
  h(
    "span",
    { class: tokens >= LARGE_TOKENS && "large", title: "Estimated tokens" },
    estimate(tokens),
  );

/** @param {Item} item @param {number} lines @param {Look} look @returns {Child} */
function itemContent(item, lines, look) {
  const isBlank = item.type === "result" && !item.text && !item.media?.length;
  return [
    item.is_error && h("span", "tag bad", "error"),
    isBlank ? h("pre", "muted", "(no output)") : partContent(item, lines, look, item.id),
    item.media?.map(media),
  ];
}

/** Each result right after its call. @param {Item[]} items */
function callsWithResults(items) {
  const ids = new Set(items.map((item) => item.id));
  const leads = items.filter((item) => !(item.call && ids.has(item.call)));
  return leads.flatMap((lead) => [lead, ...items.filter((item) => item.call === lead.id)]);
}

/** @param {Item} item @param {TranscriptNode} node */
function itemActions(item, node) {
  const noun = item.type === "opaque" ? "item" : item.type;
  const isLong = ["text", "result"].includes(item.type) && item.text.length > actions.KEPT_CHARS;
  const isChanged = (item.edited || item.removed) && !isInserted(node);
  return [
    isChanged && iconButton("restore", `Restore ${noun}`, () => actions.restore([item], noun)),
    actions.isEditable(item) && iconButton("edit", `Edit ${noun}`, () => actions.edit(item)),
    isLong && iconButton("shorten", `Shorten ${noun}`, () => actions.shorten([item])),
    !item.removed && iconButton("trash", `Delete ${noun}`, () => actions.remove([item], noun)),
  ];
}

/** @param {TranscriptNode} node */
function nodeActions(node) {
  const isChanged = node.edited && !node.locked && !isInserted(node);
  const lock = () => actions.toggleLock([node]);
  const same = { "data-key": "lock" };
  return [
    isChanged && iconButton("restore", "Restore node", () => actions.restore([node], "node")),
    iconButton("insert", "Insert after", () => actions.insertAfter(node)),
    node.locked
      ? iconButton("unlock", "Unlock", lock, same)
      : iconButton("lock", "Lock", lock, same),
    !node.locked && iconButton("trash", "Delete node", () => actions.remove([node], "node")),
  ];
}
