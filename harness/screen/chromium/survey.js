// Describes the content of one document, and finds the selector and text that the user requires.
// It runs after dom.js, in an isolated world. Its numeric limits are our own choices.
const navigation = performance.getEntriesByType("navigation")[0];
// Chromium tells the page its HTTP status only from version 109 on. Before that, the caller passes it in.
const status = navigation?.responseStatus ?? statuses[navigation?.name.split("#")[0]];
// The survey stops after this many pieces of content in the main area, which is more than a splash screen has.
// After an HTTP error it goes on for longer, because only controls distinguish an app from an error page.
const ENOUGH = status >= 400 ? 60 : 6;
const MOST_OBSTRUCTED = 60;
const MOST_VISITED = 60000;
const MOST_FRAMES = 16;
const CONTROLS = `${FIELDS}, button, [role=button]`;
const EDITORS = "textarea, [contenteditable]:not([contenteditable=false])";
const SPINNERS = "progress, [role=progressbar]";
const SPLASH = /splash|spinner|preloader|skeleton|(?<!up|down)load(er|ing)\b/i;
const SLOWEST_SPINNER = 5000; // An animation that takes more milliseconds per turn is decoration, not a spinner.
const OVERLAY_TAGS = ["vite-error-overlay", "nextjs-portal"];
const OVERLAY_IDS = ["webpack-dev-server-client-overlay", "react-refresh-overlay"];
const root = document.documentElement;
if (!root) return null;
if (selector && !isSelector(selector)) return { badSelector: true };

// On a large page, each search by a list of selectors costs as much as the walk below.
const tagged = (...names) => names.flatMap((each) => [...document.getElementsByTagName(each)]);
const pieces = [];
const frames = new Set(window.length ? document.querySelectorAll(FRAMES) : []);
for (const each of tagged("webview")) each.shadowRoot?.querySelectorAll(FRAMES).forEach((frame) => frames.add(frame));
const dom = { loaded: document.readyState === "complete", content: 0, undisplayed: 0, surfaces: 0, cover: null, is_under_element: false };
const spinning = new Set();
for (const animation of document.getAnimations()) {
  const { target, pseudoElement } = animation.effect ?? {};
  const { iterations, duration } = animation.effect?.getTiming() ?? {};
  const isEndless = animation.playState === "running" && iterations === Infinity && !(duration > SLOWEST_SPINNER);
  const blinks = target && /step/.test(style(target).animationTimingFunction);
  if (!isEndless || !target || blinks || target.matches(CONTROLS)) continue;
  if (area(boxOf(target)) < area(VIEW) / 4) spinning.add(target);
  if (pseudoElement) dom.placeholder = true;
}

// A "bar" is a visually distinct strip along the top or bottom of the page. Its kind is `tools` if it has many controls
// or lies below another bar, and otherwise `title`.
const bars = new Map();
function barKind(element) {
  const [left, top, right, bottom] = boxOf(element);
  const isStrip = right - left >= 0.9 * width && bottom - top <= Math.min(64, height / 4) && bottom - top >= 16;
  const isAtEdge = top <= 4 || bottom >= height - 4;
  if (!isStrip || !(isAtEdge || top <= 48) || element.matches(`${CONTROLS}, ${EDITORS}, body, html, [role=alert]`)) return null;
  const own = style(element);
  if ((own.webkitAppRegion ?? own.appRegion) === "drag") return "title";
  const isSetApart =
    element.matches("header, nav, footer, [role=banner], [role=menubar], [role=toolbar]") ||
    ["fixed", "sticky"].includes(own.position) ||
    channels(own.backgroundColor)[1] > 0 ||
    own.backgroundImage !== "none" ||
    parseFloat(own.borderBottomWidth) + parseFloat(own.borderTopWidth) > 0;
  if (!isSetApart) return null;
  const controls = [...element.querySelectorAll(`${CONTROLS}, a[href]`)].filter(isLaidOut);
  return controls.length >= 6 || controls.some((each) => each.matches(FIELDS)) || !isAtEdge ? "tools" : "title";
}
const barAround = (element) =>
  lineage(element).reverse().map((each) => (bars.has(each) ? bars : bars.set(each, barKind(each))).get(each)).find(Boolean);

// A title bar without its own styling is recognised by its drag region, or by the window buttons in its corner.
const firstElements = Array.from({ length: 400 }, (_, index) => document.all[index]).filter(Boolean);
const topRow = firstElements.filter((each) => each.matches(CONTROLS) && area(boxOf(each)) && boxOf(each)[3] <= 48 && boxOf(each)[1] >= 0);
const windowButtons = topRow.filter((each) => !each.matches(FIELDS) && boxOf(each)[0] >= width - 160 && each.textContent.trim().length < 2);
function rowAround(element, [, top, , bottom]) {
  if (height < 200 || width < 400) return null;
  if (top >= height - 32) return "tools";
  if (bottom > 64) return null;
  const isDragged = lineage(element).some((each) => (style(each).webkitAppRegion ?? style(each).appRegion) === "drag" && boxOf(each)[3] <= 64);
  const isBesideButtons = windowButtons.length > 1 && (top + bottom) / 2 < boxOf(windowButtons[0])[3];
  if (!isDragged && !isBesideButtons) return null;
  return topRow.length >= 6 || topRow.some((each) => each.matches(FIELDS)) ? "tools" : "title";
}

function kindOf(element, box) {
  if (element.matches(SPINNERS) || spinning.has(element)) return "spinner";
  if (element.matches(EDITORS) && area(box) > area(VIEW) / 8) return "editor";
  if (element.matches(`${FIELDS}, button`)) return "control";
  if (element.matches("canvas, video, embed, object")) return "surface";
  if (element.matches("svg")) return element.querySelector("animate, animateTransform") ? "spinner" : "image";
  if (element.matches("img")) return element.naturalWidth ? "image" : null;
  if (element.firstElementChild || element.shadowRoot || element.textContent.trim()) return null;
  const { backgroundImage, webkitMaskImage, borderRadius, borderTopWidth } = style(element);
  if (/url\(/.test(backgroundImage + webkitMaskImage)) return area(box) < area(VIEW) / 2 ? "image" : null;
  if (borderRadius === "50%" && parseFloat(borderTopWidth) > 1 && area(box) < 10000) return "spinner"; // The element is drawn as a ring.
  return generatedText(element, "::before") || generatedText(element, "::after") ? "image" : null;
}

const isSplash = (element) => SPLASH.test(`${element.id} ${element.getAttribute("class")}`) || element.ariaBusy === "true";

let clear = 0;
let obstructed = 0;
function note(element, kind, box, words = "") {
  const place = locate(element, box);
  const bar = area(box) && (barAround(element) || (place.box && rowAround(element, box)));
  if (!bar && kind !== "spinner") dom[!isLaidOut(element) ? "undisplayed" : kind === "surface" ? "surfaces" : "content"]++;
  if (!place.box) {
    if (!bar && place.hidden && (!dom.cover || (!dom.is_under_element && place.isCovered)))
      Object.assign(dom, { cover: place.hidden, is_under_element: Boolean(place.isCovered) });
    return void (obstructed += Boolean(place.hidden) && area(box) > 0);
  }
  if (place.veil && !bar) dom.veil ??= place.veil;
  const line = lineage(element).filter((each) => each !== root && each !== document.body);
  const splash = line.some(isSplash);
  if (kind === "surface") place.colour = backdrop(element);
  if (kind === "editor") place.colour = backdrop(element, element);
  if (kind === "text" && line.some((each) => each.matches(CONTROLS))) kind = "control";
  if (kind === "image" && [...spinning].some((each) => element.contains(each))) kind = "spinner";
  pieces.push({ ...place, kind, text: words.slice(0, 100), bar: bar || null, splash });
  clear += !bar && kind !== "spinner";
}

const backdrop = (element, from = parent(element)) =>
  lineage(from).map((each) => channels(style(each).backgroundColor)).find(([, alpha]) => alpha === 1)?.[0] ?? [255, 255, 255];

// walk() records content until it has found enough. It skips elements outside the viewport unless `thorough` is true.
const met = new Set();
let visited = 0;
const isDone = () => clear >= ENOUGH || obstructed >= MOST_OBSTRUCTED || visited > MOST_VISITED || pieces.length > 200;
function walk(element, thorough) {
  if (element.matches(NOT_CONTENT)) return;
  visited++;
  const box = boxOf(element);
  if (!thorough && (area(box) ? !area(meet(box, VIEW)) && element !== root && element !== document.body : !isLaidOut(element))) return;
  if (element.matches(FRAMES)) return void frames.add(element);
  if (element.matches("[hidden], dialog:not([open])") && !isLaidOut(element)) return;
  const isNew = !met.has(element);
  met.add(element);
  const kind = kindOf(element, box);
  if (kind && isNew) note(element, kind, box, kind === "image" ? generatedText(element, "::before") + generatedText(element, "::after") : "");
  if (!kind && area(meet(box, VIEW)) && element !== root && element !== document.body && isSplash(element) && !hidingStyle(element)) dom.placeholder = true;
  if (kind && !element.matches("[contenteditable], button") && !(kind === "spinner" && spinning.has(element) && element.localName !== "svg")) return;
  for (const child of childNodes(element)) {
    if (isDone()) return;
    if (child.nodeType === Node.ELEMENT_NODE) kind === "control" || walk(child, thorough);
    else if (child.nodeType === Node.TEXT_NODE && child.data.trim() && !met.has(child) && kind !== "control") {
      const range = new Range();
      range.selectNodeContents(child);
      met.add(child);
      note(element, "text", boxOf(range), squeeze(child.data));
    }
  }
}

function topmostAt(x, y) {
  let found = document.elementFromPoint(x, y);
  for (let inner; (inner = found?.shadowRoot?.elementFromPoint(x, y)) && inner !== found; ) found = inner;
  return found;
}

walk(root, false);
// An overlay may come so late in the document that the walk stopped before it, so also check what is on top.
for (const [x, y] of clear < ENOUGH ? [[0.5, 0.5], [0.5, 0.25], [0.25, 0.5], [0.75, 0.5], [0.5, 0.75]] : [[0.5, 0.5]]) {
  const top = topmostAt(width * x, height * y);
  if (!top || (met.has(top) && !isDone())) continue;
  [obstructed, clear] = [0, Math.min(clear, ENOUGH - 1)];
  if (top !== root && top !== document.body) walk(top, false);
}
if (!clear && !dom.content) walk(root, true);
for (const element of tagged("canvas", "video").slice(0, 20))
  if (!met.has(element) && area(boxOf(element)) > area(VIEW) / 4) note(element, "surface", boxOf(element));
// Terminals and code editors draw their own caret, and keep the real field out of sight.
const typedInto = document.activeElement;
if (typedInto?.matches(EDITORS) && !clear && !barAround(typedInto)) {
  const around = lineage(typedInto).slice(1).find((each) => area(boxOf(each)) > area(VIEW) / 8 && each !== root && each !== document.body);
  const place = around && locate(around, boxOf(around));
  if (place?.box && !place.veil) pieces.push({ kind: "editor", box: place.box, caret: true, text: "", bar: null, splash: false });
}

let isPartial = false;
function find(candidates) {
  const places = [];
  let why = null;
  let tried = 0;
  for (const parts of candidates) {
    const found = parts.map(({ element, box, inked = true }) => ({ ...locate(element, box), inked, whole: area(box) }));
    const lacking = found.find((each) => !each.box) ?? (found.some((e) => !selector && area(e.box) < e.whole / 2) && { why: "is cut off" });
    if (lacking) why ??= lacking.why;
    else places.push(found);
    tried += !lacking || Boolean(lacking.isCovered);
    if (places.length > most || tried > most + 500) {
      isPartial = true;
      break;
    }
  }
  return { places, why };
}

const wanted = {};
if (selector) {
  const holds = (element) => !within || !placesOfText(within, element).next().done;
  const parts = (element) =>
    within ? placesOfText(within, element).next().value : [{ element, box: boxOf(element), inked: Boolean(element.innerText?.trim()) }];
  const all = everywhere(selector);
  wanted.shows = find(all.filter(holds).map(parts));
  if (all.length && within) wanted.shows.why ??= `does not show the text ${JSON.stringify(within)}`;
}
if (text) {
  wanted.text = find(placesOfText(text));
  if (!wanted.text.places.length) wanted.text.why ??= find(placesOfText(text, root, true)).why;
}
if (selector || text) everywhere(FRAMES).forEach((each) => frames.add(each));

function overlayText() {
  for (const element of [...tagged(...OVERLAY_TAGS), ...OVERLAY_IDS.flatMap((id) => document.getElementById(id) ?? [])]) {
    const inside = element.shadowRoot ?? element.contentDocument;
    const panel = element.localName === "nextjs-portal" ? inside?.querySelector("[data-nextjs-dialog]") : (inside?.querySelector(".window, body") ?? element);
    if (panel && !locate(panel, boxOf(panel)).hidden && area(boxOf(panel))) return squeeze(panel.innerText).slice(0, 400);
  }
  return null;
}

// Find the kind of element or call that requested each URL that failed to load.
const askers = {};
const loaders = failed.length ? [...document.querySelectorAll("script[src], link[href], img, iframe, source")] : [];
const firstToLoad = new Map(loaders.reverse().map((e) => [e.src ?? e.href, e]));
for (const url of failed) {
  const element = firstToLoad.get(url);
  const isModule = element?.rel === "modulepreload";
  askers[url] = isModule ? "script" : (element?.localName ?? performance.getEntriesByName(url)[0]?.initiatorType);
}

const type = document.contentType;
const isSource = /javascript|css/.test(type) || (type === "text/plain" && /^\s*<(!doctype|html|head|meta|\?xml)/i.test(root.textContent.slice(0, 200)));
const layers = [root, document.body, ...document.elementsFromPoint(width / 2, height / 2), ...veils()].filter(Boolean);
const isPatterned = ({ backgroundImage, backgroundSize }) =>
  /url\(|repeating-/.test(backgroundImage) || (backgroundImage !== "none" && /px/.test(backgroundSize));
const size = (each) => area(meet(boxOf(each), VIEW));
return {
  dom: {
    ...dom,
    wallpaper: layers.map(style).some(isPatterned),
    bare: !document.body?.querySelector(":not(script)"),
    status: status || null,
    source_as: isSource ? type : null,
    overlay: overlayText(),
  },
  url: location.href,
  // An error page has few controls, so only then is an unknown status worth another request.
  unknownStatus: status === undefined && /^http/.test(navigation?.name) && dom.loaded && document.querySelectorAll(CONTROLS).length < 2 &&
    { url: navigation.name.split("#")[0], size: navigation.encodedBodySize },
  age: performance.now() / 1000,
  reloaded: navigation?.type === "reload",
  viewport: VIEW,
  width: innerWidth,
  pieces,
  wanted,
  askers,
  isPartial: isPartial || [...frames].filter(size).length > MOST_FRAMES,
  frames: describeFrames([...frames].filter((each) => selector || text || size(each)).sort((a, b) => size(b) - size(a)).slice(0, MOST_FRAMES)),
};
