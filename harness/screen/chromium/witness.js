// Follows where keys go, until it is asked. It follows dom.js, in the page's own world, where its listeners can be seen.
const listenersOf = getEventListeners; // the console's, which is gone once this script returns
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
  await new Promise((done) => setTimeout(done)); // for what the page put off when it got the focus
  const isTaken = ({ event, target }) =>
    event.defaultPrevented || (isField(target) ? !target.readOnly : selector ? target.matches?.(selector) : isHeard || Boolean(target.shadowRoot === null && target.localName.includes("-")));
  const stray = keys.find((each) => !isTaken(each));
  if (stray) return `the keys went to ${name(stray.target)}, which takes no text`;
  const successor = selector && keys.some(({ target }) => !target.isConnected) && everywhere(selector)[0];
  const holds = successor && squeeze(successor.value ?? successor.innerText).includes(squeeze(text));
  return successor && !holds ? `the page replaced ${selector}, and the text with it` : "";
};
