// Returns the frame that has the keyboard, if it is not this document itself, and whether a password field has it.
// It follows dom.js, in an isolated world.
let active = document.activeElement;
while (active?.shadowRoot?.activeElement) active = active.shadowRoot.activeElement;
return { frames: describeFrames(active?.matches(FRAMES) ? [active] : []), isPassword: active?.type === "password" };
