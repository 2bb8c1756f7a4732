// The transcript's rows. Each is an empty box of about the right height until it comes into view.

/** @import { Child, TranscriptNode } from "../types.js" */
import { arrange, fill, h } from "../dom.js";
import { categoryOf, roughHeight } from "./node.js";

const END_PX = 40;
const NEIGHBOURS = 12;

/** @typedef {{element: HTMLElement, node: TranscriptNode, isDrawn: boolean}} Row */

export class Rows {
  list = h("div", "nodes");
  /** What follows the last row. */
  tail = h("div");
  scroller = h("div", {
    class: "transcript",
    role: "region",
    "aria-label": "Transcript",
    tabindex: 0,
  });
  /** Whether the view keeps to the end as the transcript grows. */
  follows = true;
  /** @type {Map<string, Row>} */
  #rows = new Map();
  /** @type {Set<string>} */
  #near = new Set();
  #draw;
  #observer;

  /** @param {(node: TranscriptNode) => Child} draw */
  constructor(draw) {
    const { scroller } = this;
    const content = scroller.appendChild(h("div", {}, this.list, this.tail));
    this.#draw = draw;
    this.#observer = new IntersectionObserver((entries) => this.#seen(entries), {
      root: scroller,
      rootMargin: "900px 0px",
    });
    const resizes = new ResizeObserver(() => {
      if (this.follows) scroller.scrollTop = scroller.scrollHeight;
    });
    resizes.observe(content);
    resizes.observe(scroller);
    let top = 0;
    scroller.addEventListener("scroll", () => {
      const isAtEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < END_PX;
      if (isAtEnd || scroller.scrollTop < top) this.follows = isAtEnd;
      top = scroller.scrollTop;
    });
    scroller.addEventListener("click", (event) => {
      // What the user unfolds must not be pushed out of sight.
      if (event.target instanceof Element && event.target.closest("summary, .more"))
        this.follows = false;
    });
  }

  /** @param {TranscriptNode[]} nodes @param {Map<string, number>} numbers */
  show(nodes, numbers) {
    const before = this.#rows;
    this.#rows = new Map();
    for (const node of nodes) {
      const row = before.get(node.id) ?? this.#newRow(node);
      before.delete(node.id);
      this.#rows.set(node.id, row);
      const number = String(numbers.get(node.id));
      if (row.element.dataset.number !== number) {
        row.element.dataset.number = number;
        row.element.ariaLabel = `Node ${number}, ${node.role}`;
      }
      if (row.node.rev !== node.rev) {
        row.node = node;
        this.invalidate(node.id);
      }
    }
    for (const [id, { element }] of before) {
      this.#observer.unobserve(element);
      this.#near.delete(id);
    }
    arrange(
      this.list,
      [...this.#rows.values()].map((row) => row.element),
    );
    if (this.follows) for (const node of nodes.slice(-NEIGHBOURS)) this.#fill(node.id);
  }

  /** Has it drawn again, now or when it next comes into view. @param {string} id */
  invalidate(id) {
    const row = this.#rows.get(id);
    if (row) row.isDrawn = false;
    if (this.#near.has(id)) this.#fill(id);
  }

  /** Draws it and the rows around it, so that it stays put once scrolled to. @param {string} id */
  prepare(id) {
    const ids = [...this.#rows.keys()];
    const at = ids.indexOf(id);
    for (const other of ids.slice(Math.max(at - NEIGHBOURS, 0), at + NEIGHBOURS)) this.#fill(other);
    return this.elementOf(id);
  }

  /** @param {string} id */
  elementOf = (id) => this.#rows.get(id)?.element;

  /** @param {TranscriptNode} node @returns {Row} */
  #newRow(node) {
    const element = h("article", {
      class: `node ${categoryOf(node.role)}`,
      "data-node": node.id,
      tabindex: -1,
      style: { height: `${roughHeight(node)}px` },
    });
    this.#observer.observe(element);
    return { element, node, isDrawn: false };
  }

  /** @param {IntersectionObserverEntry[]} entries */
  #seen(entries) {
    for (const { target, isIntersecting } of entries) {
      const id = target.getAttribute("data-node") ?? "";
      if (isIntersecting) this.#near.add(id);
      else this.#near.delete(id);
      if (isIntersecting) this.#fill(id);
    }
  }

  /** @param {string} id */
  #fill(id) {
    const row = this.#rows.get(id);
    if (!row || row.isDrawn) return;
    const hadFocus = row.element.contains(document.activeElement);
    row.isDrawn = true;
    row.element.style.height = "";
    fill(row.element, this.#draw(row.node));
    const box = row.element.querySelector("input");
    if (box) box.checked = row.element.classList.contains("selected");
    if (hadFocus && !row.element.contains(document.activeElement))
      row.element.focus({ preventScroll: true });
  }
}
