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
const NARROWEST_SIDEBAR = 96; // The line numbers of an editor take fewer pixels.
const MOST_SHAPES = 12;
const MOST_MARKS = 2000;
const MOST_PIERCED = 2000; // A document with more elements is not searched for closed shadow roots.
const PROGRESS = "progress, [role=progressbar]";
// These are the ways in which HTML and ARIA let a page say that work of unknown length is under way.
const BUSY = "progress:not([value]), [role=progressbar]:not([aria-valuenow]), [aria-busy=true]";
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
const dom = { loaded: document.readyState === "complete", content: 0, undisplayed: 0, surfaces: 0, is_under_element: false, is_busy: false };
const animated = new Map(document.getAnimations().map((each) => [each.effect?.target, each]));

// Returns whether the element turns without end, which says in every language that work is under way.
function isTurning(element) {
  const { effect, playState } = animated.get(element) ?? {};
  if (playState === "running" && effect.getTiming().iterations === Infinity)
    return effect.getKeyframes().some((each) => each.rotate || /rotate/.test(each.transform));
  const { backgroundImage, webkitMaskImage } = style(element);
  return /animateTransform/.test(backgroundImage + webkitMaskImage) || (element.matches("svg") && Boolean(element.querySelector("animateTransform")));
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
  const isBesideButtons =
    windowButtons.length > 1 ? (top + bottom) / 2 < boxOf(windowButtons[0])[3] : windowButtons[0]?.contains(element);
  if (!isDragged && !isBesideButtons) return null;
  return topRow.length >= 6 || topRow.some((each) => each.matches(FIELDS)) ? "tools" : "title";
}

function kindOf(element, box) {
  if (element.matches(PROGRESS)) return "shape";
  if (element.matches(EDITORS) && area(box) > area(VIEW) / 8) return "editor";
  if (element.matches(`${FIELDS}, button`)) return "control";
  if (element.matches("canvas, video, embed, object")) return "surface";
  if (element.matches("svg")) return "image";
  if (element.matches("img")) return element.naturalWidth ? "image" : null;
  if (element.firstElementChild || shadowOf(element) || element.textContent.trim()) return null;
  const { backgroundImage, webkitMaskImage, borderRadius, cursor } = style(element);
  if (/url\(/.test(backgroundImage + webkitMaskImage)) return area(box) < area(VIEW) / 2 ? "image" : null;
  if (generatedText(element, "::before") || generatedText(element, "::after")) return "image";
  // An empty element that is rounded or animated is a drawing. Any other is a background or a dividing line.
  if (!(parseFloat(borderRadius) > 0 || animated.has(element)) || !area(box) || area(box) > area(VIEW) / 4) return null;
  return cursor === "pointer" ? "image" : "shape";
}

// A "notice" is a low box that floats over the page, away from its middle.
// A spinner is none, wherever it is: its box grows and shrinks as it turns, and may reach the middle only now and then.
function isNotice(element) {
  const { position } = style(element);
  if (position !== "fixed" && !(position === "absolute" && element.offsetParent === document.body)) return false;
  if (isTurning(element)) return false;
  const [left, top, right, bottom] = boxOf(element);
  return bottom - top > 0 && bottom - top <= height / 3 && !(left < width / 2 && right > width / 2 && top < height / 2 && bottom > height / 2);
}

// Returns the area beside the element, less the height of any bars, if the element is a sidebar.
function areaBeside(element) {
  const [left, top, right, bottom] = boxOf(element);
  if (bottom - top < 0.75 * height || right - left < NARROWEST_SIDEBAR || right - left > 0.4 * width) return null;
  return left <= 64 ? [right + 24, 64, width - 24, height - 32] : right >= width - 24 ? [24, 64, left - 24, height - 32] : null;
}

// Names the ancestor that has scrolled, clipped or moved the element out of view, if there is one.
function keptAwayBy(element) {
  for (const each of lineage(element).slice(1).reverse()) {
    const [box, scrolled] = [boxOf(each), Math.round(each.scrollTop || each.scrollLeft)];
    if (scrolled) return `${name(each)} is scrolled by ${scrolled}px, which puts its content out of view`;
    if (!area(box) && style(each).overflow !== "visible" && isLaidOut(each)) return `${name(each)} has no size, and clips its content`;
    if (area(box) > area(VIEW) / 4 && !area(meet(box, VIEW))) return `${name(each)} lies outside the viewport`;
  }
  return null;
}

// A "mark" is a text, or the tag and classes of an element around it. A mark that the HTML lacks is a script's work.
const marks = new Set();
function mark(element, words) {
  if (words) marks.add(words);
  for (const each of lineage(element))
    if (each !== root && each !== document.body) marks.add(`<${each.localName.toLowerCase()}.${each.getAttribute("class") ?? ""}`);
}

let clear = 0;
let obstructed = 0;
let shapes = 0;
let besideSidebar = null;
// Counts the pieces that each cause hides. A healthy page hides a few too, so the cause that hides the most is named.
const hiders = new Map();
function note(element, kind, box, words = "") {
  if (kind === "shape" && shapes >= MOST_SHAPES) return;
  const place = locate(element, box);
  const bar = area(box) && (barAround(element) || (place.box && rowAround(element, box)));
  const isContent = !bar && kind !== "shape";
  if (isContent) dom[!isLaidOut(element) ? "undisplayed" : kind === "surface" ? "surfaces" : "content"]++;
  if (!place.box) {
    const hider = isContent && (place.hidden ?? keptAwayBy(element));
    if (hider) hiders.set(hider, (hiders.get(hider) ?? 0) + (place.isCovered ? MOST_VISITED : area(box) ? 1 : 0.01));
    dom.is_under_element ||= Boolean(hider && place.isCovered);
    return void (obstructed += Boolean(hider) && area(box) > 0);
  }
  if (place.veil && !bar) dom.veil ??= place.veil;
  const line = lineage(element);
  if (kind === "surface") place.colour = backdrop(element);
  if (kind === "editor") place.colour = backdrop(element, element);
  if (kind === "text" && line.some((each) => each.matches(CONTROLS))) kind = "control";
  const [floats, isHeading] = [line.some(isNotice), line.some((each) => each.matches("h1, h2, h3, h4, h5, h6, [role=heading]"))];
  pieces.push({ ...place, kind, text: words.slice(0, 100), bar: bar || null, floats, isHeading });
  if (!bar) mark(element, kind === "image" ? "" : words);
  if (!bar) dom.is_busy ||= line.some((each) => each.matches(BUSY) || (kind !== "text" && isTurning(each)));
  if (isContent) besideSidebar ??= line.map(areaBeside).reverse().find(Boolean);
  shapes += kind === "shape";
  clear += isContent && !floats;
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
  if (kind && !element.matches("[contenteditable], button") && !(element.localName === "svg" && element.querySelector("text"))) return;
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
  for (let inner; (inner = found && shadowOf(found)?.elementFromPoint(x, y)) && inner !== found; ) found = inner;
  return found;
}

walk(root, false);
dom.has_more = clear >= ENOUGH;
// An overlay may come so late in the document that the walk stopped before it, so also check what is on top.
for (const [x, y] of clear < ENOUGH ? [[0.5, 0.5], [0.5, 0.25], [0.25, 0.5], [0.75, 0.5], [0.5, 0.75]] : [[0.5, 0.5]]) {
  const top = topmostAt(width * x, height * y);
  if (!top || (met.has(top) && !isDone())) continue;
  [obstructed, clear] = [0, Math.min(clear, ENOUGH - 1)];
  if (top !== root && top !== document.body) walk(top, false);
}
if (!clear && !pieces.some((each) => each.floats && !each.bar)) walk(root, true);
for (const element of tagged("canvas", "video").slice(0, 20))
  if (!met.has(element) && area(boxOf(element)) > area(VIEW) / 4) note(element, "surface", boxOf(element));
// Terminals and code editors draw their own caret, and keep the real field out of sight.
const typedInto = document.activeElement;
if (typedInto?.matches(EDITORS) && !clear && !barAround(typedInto)) {
  const around = lineage(typedInto).slice(1).find((each) => area(boxOf(each)) > area(VIEW) / 8 && each !== root && each !== document.body);
  const place = around && locate(around, boxOf(around));
  if (place?.box && !place.veil) pieces.push({ kind: "editor", box: place.box, caret: true, text: "", bar: null, floats: false, isHeading: false });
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
  const linked = element?.rel === "modulepreload" ? "script" : element?.matches("link[rel~=stylesheet]") ? "stylesheet" : null;
  askers[url] = linked ?? element?.localName ?? performance.getEntriesByName(url)[0]?.initiatorType;
}

// A script that a Content Security Policy refuses is never requested, but the browser keeps a report of it.
function hasRefusedScript() {
  if (!globalThis.ReportingObserver) return false;
  const observer = new ReportingObserver(() => {}, { types: ["csp-violation"], buffered: true });
  observer.observe();
  const reports = observer.takeRecords();
  observer.disconnect();
  return reports.some(({ body }) => body.disposition === "enforce" && body.effectiveDirective === "script-src-elem");
}

// The marks matter only on a sparse page, or on one that lacks a script. The latter is compared with its HTML in full.
const hasScripts = [...document.scripts].some((each) => /^$|script$|module|babel/i.test(each.type));
const lacksScript = Object.values(askers).includes("script");
const imported = performance.getEntriesByType("resource").filter((each) => each.initiatorType === "script");
const scriptFiles = [...[...document.scripts].map((each) => each.src), ...imported.map((each) => each.name)].filter(Boolean);
const shownNodes = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
for (let each, count = 0; lacksScript && dom.has_more && count < MOST_MARKS && (each = shownNodes.nextNode()); count++)
  if (each.data.trim() && isLaidOut(each.parentElement)) mark(each.parentElement, each.data);

// The browser's own requests leave no trace until they end, so the elements that still wait for theirs are listed.
const isAwaited = (url) => /^http/.test(url) && !failed.includes(url) && !performance.getEntriesByName(url).length;
const awaited = dom.loaded ? [] : [...document.querySelectorAll("script[src], link[rel~=stylesheet]")].map((e) => e.src ?? e.href);

// WebKitGTK's error page has no address of its own, and is a body with nothing in it but the reason.
const isWebKit = navigator.vendor.startsWith("Apple");
const isBareText = () => !document.doctype && !document.head?.firstChild && document.body?.firstChild && !document.body.firstElementChild;
const isErrorPage = location.protocol === "chrome-error:" || (isWebKit && window === top && location.href === "about:blank" && isBareText());
// Chromium asks again only over HTTP. Tauri serves its pages, and its errors, under a scheme of its own.
const hasStatus = (isWebKit ? /^(?!file:|data:|blob:|about:)/ : /^http/).test(navigation?.name ?? "about:");

const type = document.contentType;
const isSource = /javascript|css/.test(type) || (type === "text/plain" && /^\s*<(!doctype|html|head|meta|\?xml)/i.test(root.textContent.slice(0, 200)));
const layers = [root, document.body, ...document.elementsFromPoint(width / 2, height / 2), ...veils()].filter(Boolean);
const isPatterned = ({ backgroundImage, backgroundSize }) =>
  /url\(|repeating-/.test(backgroundImage) || (backgroundImage !== "none" && /px/.test(backgroundSize));
const size = (each) => area(meet(boxOf(each), VIEW));
return {
  dom: {
    ...dom,
    cover: [...hiders].sort((a, b) => b[1] - a[1])[0]?.[0] ?? null,
    has_scripts: hasScripts,
    has_little: hasScripts && !dom.has_more && !pieces.some((each) => ["surface", "editor"].includes(each.kind)),
    has_no_script_file: scriptFiles.every((url) => failed.includes(url)),
    has_refused_script: hasRefusedScript(),
    wallpaper: layers.map(style).some(isPatterned),
    bare: !document.body?.querySelector(":not(script)"),
    status: status || null,
    source_as: isSource ? type : null,
    overlay: overlayText(),
  },
  url: location.href,
  errorCode: isErrorPage ? ((isWebKit ? document.body : document.querySelector(".error-code"))?.textContent.trim() ?? "") : null,
  // An error page has few controls, so only then is an unknown status worth another request.
  unknownStatus: status === undefined && hasStatus && dom.loaded && document.querySelectorAll(CONTROLS).length < 2 &&
    { url: navigation.name.split("#")[0], size: navigation.encodedBodySize },
  age: performance.now() / 1000,
  reloaded: navigation?.type === "reload",
  viewport: VIEW,
  width: innerWidth,
  pieces,
  wanted,
  askers,
  marks: hasScripts && dom.loaded && (!dom.has_more || lacksScript) ? [...marks] : [],
  encoding: document.characterSet,
  awaited: awaited.filter(isAwaited),
  besideSidebar: Boolean(besideSidebar) && !topmostAt((besideSidebar[0] + besideSidebar[2]) / 2, height / 2)?.closest(EDITORS) && besideSidebar,
  mayHaveClosedRoots: hasScripts && (!clear || wanted.text?.places.length === 0) && document.all.length < MOST_PIERCED,
  isPartial: isPartial || [...frames].filter(size).length > MOST_FRAMES,
  frames: describeFrames([...frames].filter((each) => selector || text || size(each)).sort((a, b) => size(b) - size(a)).slice(0, MOST_FRAMES)),
};
