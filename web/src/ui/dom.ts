// Builds and updates elements. A string only ever becomes a text node, so no name from outside can become markup.

export type Child = Node | string | null | undefined | false | Child[];
type Attribute = string | number | boolean | null | undefined;
type Handler = (event: Event) => void;

/** `onclick` and the like take a handler. `--name` sets a CSS variable, since the CSP forbids style attributes. */
export type Properties = Record<string, Attribute | Handler>;

/** What is absent becomes an empty text node, so that its siblings keep their places from one `patch` to the next. */
function toNodes(children: Child[]): Node[] {
  return children.flatMap((child) => {
    if (Array.isArray(child)) return toNodes(child);
    return child instanceof Node ? child : document.createTextNode(child || "");
  });
}

function fill<E extends HTMLElement | SVGElement>(element: E, properties: Properties, children: Child[]): E {
  for (const [name, value] of Object.entries(properties)) {
    if (typeof value === "function") Object.assign(element, { [name]: value });
    else if (value === null || value === undefined || value === false) continue;
    else if (name.startsWith("--")) element.style.setProperty(name, String(value));
    else element.setAttribute(name, value === true ? "" : String(value));
  }
  element.append(...toNodes(children));
  return element;
}

export function h<K extends keyof HTMLElementTagNameMap>(
  tag: K,
  properties: Properties = {},
  ...children: Child[]
): HTMLElementTagNameMap[K] {
  return fill(document.createElement(tag), properties, children);
}

export function svg(tag: string, properties: Properties = {}, ...children: Child[]): SVGElement {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), properties, children);
}

/** A button that would come to do something else is replaced, so that it does not keep the focus. */
function isAnotherAction(present: Node, wanted: Node): boolean {
  const isAction = present instanceof HTMLButtonElement && !present.classList.contains("square");
  return isAction && present.ariaLabel !== (wanted as HTMLElement).ariaLabel;
}

/** Makes `parent` show `children`, touching only what differs, so that focus and selection survive an update. */
export function patch(parent: Element, ...children: Child[]): void {
  const wanted = toNodes(children);
  wanted.forEach((node, index) => {
    const present = parent.childNodes[index];
    if (!present) parent.append(node);
    else if (present.nodeName !== node.nodeName || isAnotherAction(present, node)) present.replaceWith(node);
    else if (present instanceof Element) patchElement(present as HTMLElement, node as HTMLElement);
    else if (present.nodeValue !== node.nodeValue) present.nodeValue = node.nodeValue;
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
}

function patchElement(present: HTMLElement, wanted: HTMLElement): void {
  // Once the reader has chosen an option, its attribute no longer moves it.
  if (present instanceof HTMLOptionElement && present.defaultSelected !== wanted.hasAttribute("selected")) {
    present.selected = !present.defaultSelected;
  }
  // The same goes for what the reader has typed.
  if (present instanceof HTMLInputElement && wanted instanceof HTMLInputElement) {
    if (present.defaultValue !== wanted.defaultValue && present.value !== wanted.value) present.value = wanted.value;
  }
  for (const name of present.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) present.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (present.getAttribute(name) === value) continue;
    if (name === "style") present.style.cssText = value;
    else present.setAttribute(name, value);
  }
  present.onclick = wanted.onclick;
  present.onchange = wanted.onchange;
  patch(present, ...wanted.childNodes);
}
