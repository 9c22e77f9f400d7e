// Lists the text fields that a user can see in one document, with its buttons, its open dialog and its other text.
// It runs after dom.js, and stores the fields in `crashHarnessFields`. Its numeric limits are our own choices.
if (selector && !isSelector(selector)) return { bad: true };
const SMALLEST_FIELD = 16;
const LONGEST_TEXT = 1 << 22;
const ONE_LINE = "input:not([type]), input[type=text], input[type=search], input[type=email], input[type=url]";
const isSeen = (element) => isLaidOut(element) && Boolean(locate(element, boxOf(element)).box);
const isRoomy = ([left, top, right, bottom]) => right - left >= 4 * SMALLEST_FIELD && bottom - top >= SMALLEST_FIELD;
const takesText = (element) =>
  element.matches(`textarea, ${ONE_LINE}`)
    ? !element.readOnly && !element.disabled
    : Boolean(element.editContext) || (element.isContentEditable && !element.parentElement?.isContentEditable);

// A code editor draws the text itself, and takes the keys in a tiny or transparent field that it keeps at the caret.
// Returns the element that shows the field's text: the field itself, or such an editor.
function displayOf(field) {
  if (field.isContentEditable || (!field.editContext && isRoomy(boxOf(field)) && isSeen(field))) return field;
  const [left, top] = boxOf(field);
  const isAround = (each) => isRoomy(boxOf(each)) && area(meet(boxOf(each), [left - 1, top - 1, left + 2, top + 2]));
  const isStandIn = !field.matches("input") && (field.editContext || !isRoomy(boxOf(field)) || style(field).opacity === "0");
  const editor = isStandIn && lineage(field).slice(1).find((each) => isRoomy(boxOf(each)));
  return editor && isAround(editor) && !editor.matches("body, html") ? editor : null;
}

const chosen = selector ? everywhere(selector) : [];
const found = everywhere("textarea, input, body, [contenteditable], [role=textbox]")
  .filter((field) => takesText(field) && isLaidOut(field) && (!selector || lineage(field).some((each) => chosen.includes(each))))
  .map((field) => ({ field, display: displayOf(field) }))
  .filter(({ display }) => display && isSeen(display));
globalThis.crashHarnessFields = found.map(({ field }) => field);
const dialog = everywhere("dialog[open], [role=alertdialog], [role=dialog][aria-modal=true]").find(isSeen);
return {
  fields: found.map(({ field, display }) => ({
    text: (display.value ?? display.innerText).slice(0, LONGEST_TEXT),
    area: Math.round(area(meet(boxOf(display), VIEW))),
    isMultiLine: !field.matches("input, [aria-multiline=false]"),
    name: name(display),
  })),
  buttons: everywhere(buttons)
    .slice(0, 300)
    .filter(isSeen)
    .map((each) => squeeze(each.innerText || each.value || "")),
  dialog: dialog ? squeeze(dialog.innerText) : null,
  text: document.body?.innerText.slice(0, LONGEST_TEXT) ?? "",
  isLoaded: document.readyState === "complete",
  frames: describeFrames(everywhere(FRAMES).filter(isLaidOut)),
};
