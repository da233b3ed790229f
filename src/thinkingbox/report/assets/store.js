
// Reads the chunks that store.py writes. A text is a string, or the number of the item that holds it.

const MOST_UNPACKED = 24;
const unpacked = new Map();
const chunkNodes = document.getElementsByClassName("chunk");
const parsed = new Promise((resolve) => {
  if (document.readyState === "loading") addEventListener("DOMContentLoaded", resolve);
  else resolve();
});

async function unpack(number) {
  // The last chunk so far may be half read.
  if (number + 1 >= chunkNodes.length) await parsed;
  if (number >= chunkNodes.length) throw new Error("this file is cut short");
  const binary = atob(chunkNodes[number].textContent);
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = binary.charCodeAt(at);
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"))).json();
}

async function item(id) {
  const number = index.starts.findLastIndex((start) => start <= id);
  const chunk = unpacked.get(number) ?? unpack(number);
  unpacked.delete(number);
  unpacked.set(number, chunk);
  if (unpacked.size > MOST_UNPACKED) unpacked.delete(unpacked.keys().next().value);
  return (await chunk)[id - index.starts[number]];
}

async function loadTrial(id) {
  const resolve = (text) => (typeof text === "number" ? item(text) : text);
  const whole = async (part) => ({ ...part, text: await resolve(part.text), result: await resolve(part.result) });
  const trial = { ...(await item(id)) };
  for (const name of ["steps", "outputs", "changes"]) trial[name] = await Promise.all(trial[name].map(whole));
  return trial;
}

// Finds the words however they are spaced, since the page lays JSON out anew.
function patternOf(words) {
  const parts = words.match(/[{}[\],:]|[^\s{}[\],:]+/g) ?? [];
  const isPunctuation = (part) => /^[{}[\],:]$/.test(part);
  const gap = (n) => (n === 0 ? "" : isPunctuation(parts[n - 1]) || isPunctuation(parts[n]) ? "\\s*" : "\\s+");
  const source = parts.map((part, n) => gap(n) + part.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("");
  return source ? new RegExp(`(${source})`, "i") : null;
}

// Adds to `search.found` the trials that hold its pattern, as it is stored or as it is shown, in the chunks that it has not
// read. It stops once `goOn`, which is told the share done, says no. System prompts are left out, because every trial has them.
async function searchTrials(search, goOn) {
  const { pattern, found } = search;
  const shows = (text) => pattern.test(text) || (/\\u/.test(text + pattern.source) && pattern.test(visible(readable(text))));
  const holds = (text) => (typeof text === "number" ? found.has(text) : Boolean(text) && shows(text));
  const matches = (trial) =>
    [trial.cause, ...trial.notes, ...trial.facts.map(([, value]) => value)].some(holds) ||
    trial.violations.some((each) => [each.kind, each.reason, ...each.rows].some(holds)) ||
    (trial.explanation && [trial.explanation.conclusion, ...trial.explanation.notes].some(holds)) ||
    trial.steps.some((step) => step.kind !== "system" && [step.name, step.text, step.result].some(holds)) ||
    trial.differences.some((each) => [each.place, each.row, each.actual, each.expected].some(holds)) ||
    [...trial.outputs, ...trial.changes].some((part) => holds(part.text));
  for (; search.chunks < index.starts.length; search.chunks++) {
    const items = await unpack(search.chunks);
    if (!goOn(search.chunks / index.starts.length)) return;
    items.forEach((each, offset) => {
      if (typeof each === "string" ? holds(each) : matches(each)) found.add(index.starts[search.chunks] + offset);
    });
  }
}
