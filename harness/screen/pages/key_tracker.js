// Records which elements receive key events, and returns a function that stops recording and reports any lost keys.
// It runs after dom.js, in the page's own world, because only there can it see the page's event listeners.
const listenersOf = getEventListeners; // This DevTools console function is available only until the script returns.
const isField = (each) =>
  each.isContentEditable || Boolean(each.editContext) || each.matches?.("textarea, select, input:not([type=button], [type=submit])");
const hasListener = (each) => ["keydown", "keypress", "keyup"].some((kind) => listenersOf(each)[kind]);
let active = document.activeElement;
while (active?.shadowRoot?.activeElement) active = active.shadowRoot.activeElement;
const isHeard = [...lineage(active), document, window].some(hasListener);
const keys = [];
const note = (event) => keys.push({ event, target: event.composedPath()[0] });
addEventListener("keydown", note, true);

return async () => {
  removeEventListener("keydown", note, true);
  await new Promise((done) => setTimeout(done)); // Let the page run any work that it deferred when it got the focus.
  const isTaken = ({ event, target }) =>
    event.defaultPrevented || (isField(target) ? !target.readOnly : selector ? target.matches?.(selector) : isHeard || Boolean(target.shadowRoot === null && target.localName.includes("-")));
  const stray = keys.find((each) => !isTaken(each));
  if (stray) return `the keys went to ${name(stray.target)}, which takes no text`;
  const successor = selector && keys.some(({ target }) => !target.isConnected) && everywhere(selector)[0];
  const holds = successor && squeeze(successor.value ?? successor.innerText).includes(squeeze(text));
  return successor && !holds ? `the page replaced ${selector}, and the text with it` : "";
};
