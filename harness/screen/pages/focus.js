// Returns the child frame that has the keyboard focus, if any, and whether a password field has the focus.
// It runs after dom.js, in an isolated world.
let active = document.activeElement;
while (active?.shadowRoot?.activeElement) active = active.shadowRoot.activeElement;
return { frames: describeFrames(active?.matches(FRAMES) ? [active] : []), isPassword: active?.type === "password" };
