// Helpers for the other scripts in this folder. They find where an element is and whether a user could see it.
// Nothing here changes the page. On WebKit these scripts run among the page's own, so their globals have long names.
const { width, height } = window === top ? visualViewport : { width: innerWidth, height: innerHeight };
const FRAMES = "iframe, frame";
const FIELDS = "input:not([type=hidden]), textarea, select";
const NOT_CONTENT = "head, script, style, noscript, template";
const styles = new Map();
const style = (element) => styles.get(element) ?? styles.set(element, getComputedStyle(element)).get(element);
const parent = (node) => node.assignedSlot ?? node.parentElement ?? node.getRootNode().host;
// The survey adds each closed shadow root that DevTools finds to `crashHarnessRoots`.
const shadowOf = (element) => element.shadowRoot ?? globalThis.crashHarnessRoots?.get(element);
const squeeze = (words) => words.replace(/\s+/g, " ").trim();
const edgesOf = ({ left, top, right, bottom }) => [left, top, right, bottom];
const boxOf = (thing) => edgesOf(thing.getBoundingClientRect());
const area = ([left, top, right, bottom]) => Math.max(right - left, 0) * Math.max(bottom - top, 0);
const meet = (a, b) => [Math.max(a[0], b[0]), Math.max(a[1], b[1]), Math.min(a[2], b[2]), Math.min(a[3], b[3])];
const VIEW = [0, 0, Math.floor(width), Math.floor(height)];
const isLaidOut = (element) => element.getClientRects().length > 0 || style(element).display === "contents";
const name = (element) =>
  element.localName + (element.id ? `#${element.id}` : [...element.classList].slice(0, 2).map((c) => `.${c}`).join(""));

function lineage(element) {
  const line = [];
  for (let each = element; each; each = parent(each)) line.push(each);
  return line;
}

// Returns the children as they are rendered: those of the shadow root, or the nodes that are assigned to a slot.
function childNodes(node) {
  const assigned = node.localName === "slot" ? node.assignedNodes() : [];
  return assigned.length ? assigned : (shadowOf(node) ?? node).childNodes;
}

function* roots(root = document) {
  yield root;
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_ELEMENT);
  for (let each; (each = walker.nextNode()); ) if (shadowOf(each)) yield* roots(shadowOf(each));
}

const everywhere = (selector) => [...roots()].flatMap((root) => [...root.querySelectorAll(selector)]);

function isSelector(selector) {
  try {
    return !document.createDocumentFragment().querySelector(selector);
  } catch {
    return false;
  }
}

// Parses a CSS colour into [[red, green, blue], alpha]. For a colour space other than RGB, the first item is null.
function channels(colour) {
  const alpha = Number(/(?:rgba\(.*,|\/) ([\d.]+)\)$/.exec(colour)?.[1] ?? 1);
  return [colour.startsWith("rgb") ? colour.match(/[\d.]+/g).slice(0, 3).map(Math.round) : null, alpha];
}

// Returns 2 if the element certainly hides what is behind it, 1 if it may do so, as an image may, and otherwise 0.
function opacity(element) {
  const { backgroundColor, backgroundImage, visibility } = style(element);
  const strength = lineage(element).reduce((product, each) => product * style(each).opacity, 1);
  if (visibility !== "visible" || strength < 0.95) return 0;
  const isSolidGradient = /^[a-z-]+-gradient\(/.test(backgroundImage) && !/rgba\(|\/ [\d.]+\)/.test(backgroundImage);
  if (strength * channels(backgroundColor)[1] >= 0.95 || isSolidGradient) return 2;
  return backgroundImage !== "none" || element.matches("img, video") ? 1 : 0;
}

function hidingStyle(element) {
  const line = lineage(element);
  for (const each of [...line].reverse()) {
    const { display, opacity } = style(each);
    if (display === "none") return `${name(each)} has display: none`;
    if (Number(opacity) === 0) return `${name(each)} has opacity: 0`;
  }
  if (style(element).visibility !== "visible")
    return `${name(line.filter((each) => style(each).visibility !== "visible").pop())} has visibility: hidden`;
  const isSkipped = style(element).display !== "contents" && element.checkVisibility?.() === false;
  return isSkipped ? `${name(element)} is not rendered` : null;
}

// Returns the part of the box that the viewport and the element's ancestors do not clip, or null if nothing is left.
function inView(element, box) {
  let edges = meet(box, VIEW);
  let position = "static";
  for (const each of lineage(element)) {
    const own = style(each);
    if (position === "fixed" || each === document.body) break;
    if (position === "absolute" && own.position === "static" && own.transform === "none") continue;
    position = own.position;
    if (own.overflow !== "visible" && !["inline", "contents"].includes(own.display)) edges = meet(edges, boxOf(each));
    if (own.clip === "rect(0px, 0px, 0px, 0px)" || own.clipPath === "inset(50%)") return null;
  }
  return edges[2] - edges[0] > 1 && edges[3] - edges[1] > 1 ? edges : null;
}

// A "veil" is an overlay that may hide content. veils() finds the large ones that have pointer-events: none,
// because hit testing does not report those.
let knownVeils;
function veils() {
  const near = [document.documentElement];
  for (let index = 0; index < near.length && near.length < 300 && !knownVeils; index++)
    for (let each = near[index].lastElementChild, count = 0; each && count < 20; each = each.previousElementSibling, count++)
      near.push(each);
  return (knownVeils ??= near.filter((each) => {
    const { pointerEvents, position, zIndex } = style(each);
    const floats = pointerEvents === "none" && position !== "static" && !(zIndex < 0);
    return floats && area(meet(boxOf(each), VIEW)) > 0.8 * area(VIEW) && opacity(each);
  }));
}

// Returns the name of the element that covers this element at the point, and whether the cover is certainly opaque.
function coverAt(element, x, y) {
  const own = lineage(element);
  const stack = element.getRootNode().elementsFromPoint(x, y);
  const depth = stack.findIndex((each) => own.includes(each));
  const above = stack.slice(0, Math.max(depth, 0)).filter((each) => !lineage(each).includes(element));
  const solid = above.find((each) => opacity(each) === 2);
  // If hit testing skips this element, an element that is listed above its ancestor may still lie beneath it.
  const isSure = stack[depth] === element || style(element).pointerEvents !== "none";
  const cover = solid ?? above.find(opacity) ?? veils().find((each) => !own.includes(each));
  return cover && { name: name(cover), sure: Boolean(solid) && isSure };
}

function coverOf(element, [left, top, right, bottom]) {
  const at = (x, y) => coverAt(element, left + (right - left) * x, top + (bottom - top) * y);
  const middle = at(0.5, 0.5);
  const isLarge = (right - left) * (bottom - top) > 10000;
  return middle && (!isLarge || [0.1, 0.9].every((x) => at(x, 0.1) && at(x, 0.9))) ? middle : null;
}

// Returns the box in which the element should be visible, or the reason why it is not. The screenshot confirms it later.
function locate(element, box) {
  const hidden = hidingStyle(element);
  if (hidden) return { why: `is hidden: ${hidden}`, hidden };
  const edges = inView(element, box);
  if (!edges) return { why: !area(box) ? "has no size" : area(meet(box, VIEW)) ? "is cut off" : "is outside the viewport" };
  const cover = coverOf(element, edges);
  if (cover?.sure) return { why: `is covered by ${cover.name}`, hidden: `${cover.name} covers it`, isCovered: true };
  return { box: edges, veil: cover?.name, colour: channels(style(element).color)[0] };
}

// Returns the position and URL of each frame element. The elements are kept in a global for later DevTools calls.
function describeFrames(elements) {
  globalThis.crashHarnessOwners = elements;
  return elements.map((element) => {
    const [left, top, right] = boxOf(element);
    const scale = (right - left) / element.offsetWidth || 1;
    const [x, y, far, low] = ["Left", "Top", "Right", "Bottom"].map((side) => parseFloat(style(element)[`padding${side}`]) || 0);
    const origin = [left + (element.clientLeft + x) * scale, top + (element.clientTop + y) * scale];
    const inner = [...origin, origin[0] + (element.clientWidth - x - far) * scale, origin[1] + (element.clientHeight - y - low) * scale];
    // Electron's <webview> keeps an iframe in its shadow root, and the address of its page in `src`.
    const { host } = element.getRootNode();
    const isWebview = host?.localName === "webview";
    const link = Object.assign(document.createElement("a"), { href: host?.getAttribute("src") ?? "about:blank" });
    const address = isWebview ? link.href : element.hasAttribute("srcdoc") ? "" : element.src;
    return { ...locate(element, inner), origin, scale, address, isWebview, width: element.clientWidth };
  });
}

function generatedText(element, pseudo) {
  const { content, display } = getComputedStyle(element, pseudo);
  return display === "none" ? "" : (/^"(.*)"$/s.exec(content)?.[1].replace(/\\(["\\])/g, "$1") ?? "");
}

function fieldText(element) {
  if (element.localName === "select")
    return [...(element.multiple || element.size > 1 ? element.options : element.selectedOptions)].map((e) => e.label).join(" ");
  if (element.matches("[type=checkbox], [type=radio], [type=range], [type=color], [type=image]")) return "";
  return element.value ? (element.type === "password" ? "" : element.value) : element.placeholder;
}

// Yields each occurrence of the text as a list of parts, with one part for each element that the occurrence spans.
function* placesOfText(text, scope = document.documentElement, withHidden = false) {
  const JOINT = "\u0001"; // This marks the boundary between two nodes, which may or may not be rendered as a space.
  const runs = [];
  let stream = "";
  const add = (element, words, node) => {
    if (words) runs.push({ element, node, start: stream.length, end: (stream += words + JOINT).length - 1 });
  };
  (function read(element) {
    if (element.matches(NOT_CONTENT) || (!withHidden && !isLaidOut(element))) return;
    if (element.matches(FIELDS)) return add(element, fieldText(element));
    add(element, generatedText(element, "::before"));
    for (const child of childNodes(element))
      if (child.nodeType === Node.TEXT_NODE) add(element, child.data, child);
      else if (child.nodeType === Node.ELEMENT_NODE) read(child);
    add(element, generatedText(element, "::after"));
  })(scope);
  const letters = [...squeeze(text)].map((c) => (c === " " ? `[\\s${JOINT}]+` : c.replace(/[\\^$.*+?()[\]{}|]/, "\\$&")));
  const source = letters.map((each, index) => (index && !/^\[\\s/.test(each) ? `[${JOINT}\u00ad\u200b]*${each}` : each)).join("");
  let first = 0;
  for (const found of stream.matchAll(new RegExp(source, "gi"))) {
    const [start, end] = [found.index, found.index + found[0].length];
    while (runs[first].end <= start) first++;
    const parts = [];
    for (let index = first; runs[index]?.start < end; index++) {
      const { element, node, ...run } = runs[index];
      const [from, to] = [Math.max(start, run.start), Math.min(end, run.end)];
      if (!stream.slice(from, to).trim()) continue;
      const range = new Range();
      if (node) range.setStart(node, from - run.start), range.setEnd(node, to - run.start);
      parts.push({ element, box: boxOf(node ? range : element) });
    }
    const isRecased = ({ element }) => style(element).textTransform !== "none" || style(element).fontVariantCaps !== "normal";
    if (new RegExp(source).test(found[0]) || parts.some(isRecased)) yield parts;
  }
}
