// Views describe elements with `h`, and `patch` makes the document match. What has not changed is
// left alone, so focus, clicks and videos outlast a redraw. A string only ever becomes text.

const SVG_TAGS = new Set(["svg", "path", "polygon"]);
const described = new WeakMap();

// h("a.wide", { href }, "text", isLate && h("b"), [...]). An element whose `key` changes is made anew.
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const hasProperties = rest[0]?.constructor === Object;
  const { key, ...properties } = hasProperties ? rest.shift() : {};
  properties.class = [...classes, properties.class].filter(Boolean).join(" ");
  return new Description(tag, `${selector} ${key}`, properties, rest.flat(Infinity));
}

class Description {
  constructor(tag, identity, properties, children) {
    Object.assign(this, { tag, identity, properties, children });
  }
}

export function patch(parent, children) {
  children.forEach((child, index) => {
    const old = parent.childNodes[index];
    const node =
      child instanceof Description ? patchElement(old, child) : patchText(old, child || "");
    if (!old) parent.append(node);
    else if (node !== old) old.replaceWith(node);
  });
  while (parent.childNodes.length > children.length) parent.lastChild.remove();
}

// What is left out stays as empty text, so that its neighbours keep their places.
function patchText(old, text) {
  if (!(old instanceof Text)) return new Text(text);
  if (old.data !== text) old.data = text;
  return old;
}

function patchElement(old, wanted) {
  const node = described.get(old)?.identity === wanted.identity ? old : create(wanted.tag);
  const before = described.get(node)?.properties ?? {};
  described.set(node, wanted);
  patch(node, wanted.children);
  for (const name of Object.keys({ ...before, ...wanted.properties })) {
    if (before[name] !== wanted.properties[name]) setProperty(node, name, wanted.properties[name]);
  }
  return node;
}

function create(tag) {
  return SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
}

function setProperty(node, name, value) {
  if (name === "style")
    node.style.cssText = value ?? ""; // the page's policy forbids the attribute
  else if (name.startsWith("on")) node[name] = value || null;
  else if (name === "value" || name === "selected") node[name] === value || (node[name] = value);
  else if (value || value === 0 || value === "") node.setAttribute(name, value);
  else node.removeAttribute(name);
}
