// What the DOM holds, and where the wanted selector and text are. It runs in an isolated world, and only reads.
(selector, text) => {
  const MOST_NODES = 20000;
  const MOST_PLACES = 20;
  const NOT_CONTENT = "head, script, style, noscript, template, [hidden], dialog:not([open])";
  const SELF_DRAWN = "img, svg, input:not([type=hidden]), textarea, select, button, iframe, embed, object, webview";
  const { width, height } = visualViewport; // without the scrollbars
  const style = (element) => getComputedStyle(element);
  const parent = (node) => node.parentElement ?? node.getRootNode().host;
  const lineage = (element) => (element ? [element, ...lineage(parent(element))] : []);
  const squeeze = (words) => words.replace(/\s+/g, " ").trim();
  const name = (element) =>
    element.localName + (element.id ? `#${element.id}` : [...element.classList].slice(0, 2).map((c) => `.${c}`).join(""));

  function* descend(node) {
    for (const child of [...(node.shadowRoot?.children ?? []), ...node.children]) {
      if (child.matches(NOT_CONTENT) && !child.getClientRects().length) continue;
      yield child;
      yield* descend(child);
    }
  }

  const ownText = (element) =>
    [...(element.shadowRoot?.childNodes ?? []), ...element.childNodes].filter(
      (node) => node.nodeType === Node.TEXT_NODE && node.data.trim(),
    );

  function isOpaque(element) {
    const { backgroundColor, visibility } = style(element);
    const alpha = Number(/(?:rgba\(.*,|\/) ([\d.]+)\)$/.exec(backgroundColor)?.[1] ?? 1);
    return visibility === "visible" && lineage(element).reduce((a, each) => a * style(each).opacity, alpha) >= 0.95;
  }

  function hidingStyle(element) {
    for (const each of lineage(element).reverse()) {
      const { display, opacity } = style(each);
      if (display === "none") return `${name(each)} has display: none`;
      if (Number(opacity) === 0) return `${name(each)} has opacity: 0`;
    }
    if (style(element).visibility === "visible") return null;
    return `${name(lineage(element).filter((each) => style(each).visibility !== "visible").pop())} has visibility: hidden`;
  }

  function coveringElement(element, [left, top, right, bottom]) {
    const above = element.getRootNode().elementsFromPoint((left + right) / 2, (top + bottom) / 2);
    const own = lineage(element);
    const depth = above.findIndex((each) => own.includes(each));
    return above.slice(0, Math.max(depth, 0)).find((each) => !lineage(each).includes(element) && isOpaque(each));
  }

  // Hit testing passes through pointer-events: none, so such an overlay is known by its size.
  function overlay(elements, content) {
    return elements.find((each) => {
      const box = each.getBoundingClientRect();
      const fills = box.left <= 0 && box.top <= 0 && box.right >= width - 1 && box.bottom >= height - 1;
      return fills && style(each).position !== "static" && isOpaque(each) && !lineage(content).includes(each);
    });
  }

  function clipped(box) {
    const edges = [Math.max(box.left, 0), Math.max(box.top, 0), Math.min(box.right, width), Math.min(box.bottom, height)];
    return edges[2] > edges[0] && edges[3] > edges[1] ? edges : null;
  }

  // The boxes in which it may be seen, or why there is none. Where `inked`, the pixels have the last word.
  function locate(found) {
    const places = [];
    let why = "is not in the DOM";
    for (const { element, box, inked } of found) {
      const edges = clipped(box);
      const hidden = hidingStyle(element);
      const cover = edges && !hidden && coveringElement(element, edges);
      if (hidden) why = `is hidden: ${hidden}`;
      else if (!edges) why = box.width && box.height ? "is outside the viewport" : "has no size";
      else if (cover) why = `is covered by ${name(cover)}`;
      else if (places.push({ edges, inked }) >= MOST_PLACES) break;
    }
    return { places, why };
  }

  function* bySelector(roots) {
    for (const root of roots)
      for (const element of root.querySelectorAll(selector))
        yield { element, box: element.getBoundingClientRect(), inked: Boolean(element.innerText?.trim()) };
  }

  function* byText(elements) {
    const wanted = squeeze(text);
    const holds = (element) => [element.innerText, element.shadowRoot && ownText(element).map((node) => node.data).join("")]
      .some((words) => words && squeeze(words).includes(wanted));
    for (const element of elements) {
      const isField = element.matches("input:not([type=password]), textarea");
      const node = !isField && ownText(element).find((each) => each.data.includes(wanted));
      if (node) {
        const range = new Range();
        range.setStart(node, node.data.indexOf(wanted));
        range.setEnd(node, range.startOffset + wanted.length);
        yield { element, box: range.getBoundingClientRect(), inked: true };
      } else if (isField ? squeeze(element.value).includes(wanted) : holds(element) && ![...element.children].some(holds))
        yield { element, box: element.getBoundingClientRect(), inked: true };
    }
  }

  const elements = [];
  for (const element of descend(document)) if (elements.push(element) >= MOST_NODES && !selector && !text) break;
  const isLaidOut = (element) => element.getClientRects().length || style(element).display === "contents";
  const pieces = elements.filter((each) => ownText(each).length || each.matches(SELF_DRAWN));
  const content = pieces.filter(isLaidOut);
  const surfaces = elements.filter((each) => each.matches("canvas, video") && isLaidOut(each));
  const first = content[0] ?? surfaces[0] ?? pieces[0];
  let cover = first ? hidingStyle(first) : null;
  if (first && !cover) {
    const edges = clipped(first.getBoundingClientRect());
    const element = (edges && coveringElement(first, edges)) ?? overlay(elements.slice(0, MOST_NODES), first);
    if (element) cover = `${name(element)} covers it`;
  }

  const wanted = {};
  if (selector) {
    try {
      document.querySelector(selector);
    } catch {
      return { badSelector: true };
    }
    wanted.shows = locate(bySelector([document, ...elements.map((each) => each.shadowRoot).filter(Boolean)]));
  }
  if (text) wanted.text = locate(byText(elements));
  return {
    dom: {
      loaded: document.readyState === "complete",
      content: content.length,
      undisplayed: pieces.length - content.length,
      surfaces: surfaces.length,
      cover,
    },
    viewport: [0, 0, Math.floor(width), Math.floor(height)],
    width: innerWidth,
    surfaces: surfaces.slice(0, MOST_PLACES).map((each) => clipped(each.getBoundingClientRect())).filter(Boolean),
    wanted,
  };
}
