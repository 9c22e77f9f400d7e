// Finds the element that a step acts on, and stores it in a global. It runs after dom.js, in an isolated world.
// `mode` is `point` for the mouse, `focus` for the keyboard, or `file` for an upload.
if (selector && !isSelector(selector)) return { bad: true };
if (!selector && !text) return at[0] < innerWidth && at[1] < innerHeight ? { x: at[0], y: at[1] } : { why: "is outside the window" };
const elsewhere = (why) => ({ why, isAbsent: true, frames: describeFrames(everywhere(FRAMES).filter(isLaidOut)) });
let found = selector ? everywhere(selector) : [];
if (selector && !found.length) return elsewhere("is not in the DOM");
if (text) {
  const holders = [...placesOfText(text)].map(([{ element }]) => lineage(element).find((e) => !selector || e.matches(selector)));
  const isExact = (element) => squeeze(element.innerText ?? "").toLowerCase() === squeeze(text).toLowerCase();
  found = holders.filter(Boolean).sort((a, b) => isExact(b) - isExact(a));
  if (!found.length) return elsewhere("is not in the DOM");
}
const isFileField = (element) => mode === "file" && element.matches("input[type=file]");
let element = found.find((each) => isFileField(each) || (each.getClientRects().length && style(each).visibility === "visible"));
if (!element) return elsewhere("is not visible");
if (element.closest(":disabled:not(fieldset)")) return { why: "is disabled" };
globalThis.crashHarnessAimed = element;
if (isFileField(element)) return { isFileField: true };

if (mode === "focus") {
  // If the selector names an editor's outer element, use the text field inside it.
  const isField = (each) => each.isContentEditable || each.editContext || each.matches("textarea:not([readonly]), input");
  if (!isField(element) && element.tabIndex < 0) element = [...element.querySelectorAll("*")].find(isField) ?? element;
  const root = element.getRootNode();
  const hadFocus = root.activeElement === element;
  element.focus();
  if (root.activeElement !== element || element.readOnly) return { why: "takes no typing" };
  if (hadFocus) return { focused: true };
  if (typeof element.selectionStart === "number") element.selectionStart = element.value.length;
  else if (element.isContentEditable || element.matches("input")) getSelection().modify("move", "forward", "documentboundary");
  return { focused: true };
}

element.scrollIntoViewIfNeeded();
const whole = boxOf(element);
const box = meet(edgesOf(element.getClientRects()[0]), [0, 0, innerWidth, innerHeight]);
const [x, y] = at ? [whole[0] + at[0], whole[1] + at[1]] : [(box[0] + box[2]) / 2, (box[1] + box[3]) / 2];
if (at && (x > whole[2] || y > whole[3])) return { why: `is only ${whole[2] - whole[0]} by ${whole[3] - whole[1]} pixels` };
const hit = element.getRootNode().elementFromPoint(x, y);
// Text with pointer-events: none counts as hit if the click reaches the control around it.
const isHit = element.contains(hit) || (text && style(element).pointerEvents === "none" && hit?.contains(element));
if (isHit || hit?.closest("label")?.control === element) return { x, y };
return { why: hit ? `is covered by ${hit.localName}${hit.id && "#" + hit.id}` : "is outside the window" };
