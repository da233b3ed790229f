// The only way in which the page makes elements: a string is always a text node, never markup.

const $ = (id) => document.getElementById(id);

function el(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

function button(className, text, action) {
  const node = el("button", className, text);
  node.type = "button";
  node.addEventListener("click", action);
  return node;
}

function fill(parent, children) {
  // Spreading a very long list into one call would overflow the stack.
  const fragment = document.createDocumentFragment();
  for (const child of children) if (child) fragment.append(child);
  parent.replaceChildren(fragment);
}

// Spells out control characters, so that none can hide or reorder the text around it.
const visible = (text) =>
  text.replace(
    /[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g,
    (found) => "\\u" + found.charCodeAt(0).toString(16).padStart(4, "0"),
  );

// A name that wraps between its words.
const breakable = (name) => (name.length > 500 ? [name] : name.split(/(?<=[_:/])/).flatMap((part) => [part, el("wbr")]));

function isJson(text) {
  if (!/^\s*[{[]/.test(text)) return false;
  try {
    return Boolean(JSON.parse(text));
  } catch {
    return false;
  }
}

// JSON with the letters that it holds as escapes written out.
function readable(text) {
  if (!text.includes("\\u") || !isJson(text)) return text;
  return text.replace(/\\(?:u(\w{4})|.)/g, (escape, hex) => (parseInt(hex, 16) > 0xa0 ? String.fromCharCode(parseInt(hex, 16)) : escape));
}

const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

const OUTCOMES = { pass: "passed", fail: "failed", error: "error", ungraded: "not graded", running: "in flight" };

const index = JSON.parse($("index").textContent);
