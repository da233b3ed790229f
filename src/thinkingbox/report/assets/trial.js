
// One trial: its transcript, and beside it the verdict and the state diff.

const SPEAKERS = { user: "User", assistant: "Agent", system: "System prompt", reasoning: "Reasoning", result: "Tool result", model: "Model request", aside: "The model's aside" };
const CHANGES = { insert: "added", update: "changed", delete: "deleted" };
const MOST_SHOWN = 50_000;
const MOST_MARKS = 200;
const JSON_TOKENS = /"[^"\\]*(?:\\.[^"\\]*)*"|\{\s*\}|\[\s*\]|[{}[\],:]|[^\s"{}[\],:]+/g;

// Lays JSON out token by token: parsing it and printing it again would round numbers and drop repeated keys.
function indented(text) {
  if (text.length > 4 * MOST_SHOWN || !isJson(text)) return text;
  let depth = 0;
  const line = () => "\n" + "  ".repeat(Math.min(depth, 20));
  const laidOut = (token) => {
    if (token === "{" || token === "[") return depth++, token + line();
    if (token === "}" || token === "]") return depth--, line() + token;
    return token === "," ? token + line() : token === ":" ? ": " : token;
  };
  return text.match(JSON_TOKENS).map(laidOut).join("");
}

class TrialView {
  constructor(trial, pattern, isRunning) {
    this.isRunning = isRunning;
    this.trial = trial;
    this.pattern = pattern;
    this.calls = [];
  }

  text(className, stored) {
    const text = readable(stored);
    const node = el("div", className);
    const put = (shown) => {
      const parts = this.pattern ? shown.split(this.pattern) : [shown];
      const marked = parts.slice(0, MOST_MARKS).map((part, n) => (n % 2 ? el("mark", "", visible(part)) : visible(part)));
      fill(node, [...marked, visible(parts.slice(MOST_MARKS).join(""))]);
    };
    put(text.slice(0, MOST_SHOWN));
    if (text.length > MOST_SHOWN) node.append(button("link", `Show all ${counted(text.length, "character")}`, () => put(text)));
    return node;
  }

  folded(title, className, text, open) {
    const preview = el("span", "preview", visible(readable(text).slice(0, 200)) || "(empty)");
    const node = el("details", "", el("summary", "", el("b", "", title), preview), this.text(className, indented(text)));
    node.open = Boolean(open || this.pattern?.test(readable(text)));
    return node;
  }

  step(step) {
    if (step.kind === "call") return this.call(step);
    const title = SPEAKERS[step.kind];
    if (step.kind !== "user" && step.kind !== "assistant") return el("div", "step aside", this.folded(title, "prose", step.text));
    return el("div", `step ${step.kind}`, el("h4", "", title), this.text("prose", step.text));
  }

  call(step) {
    const position = step.own ? NaN : this.calls.length;
    const wrote = this.trial.differences.filter((each) => each.call === position);
    const places = [...new Set(wrote.map((each) => each.place))].join(", ");
    const unmended = position === this.trial.failedCall;
    const blame = places ? `Caused the difference in ${visible(places)}` : unmended && "This error was never made good";
    const node = el(
      "div",
      blame ? "step call guilty" : "step call",
      blame && el("p", "blame", blame),
      el("h4", "", step.own ? `The ${step.own === "user" ? "user" : "agent"}'s own tool ` : `Call ${position + 1} `, el("code", "", visible(step.name))),
      this.text("code", blame || step.text.length > 240 ? indented(step.text) : step.text),
      step.result === null ? el("p", "muted", "No result") : this.folded(step.failed ? "Error" : "Result", "code", step.result, unmended),
    );
    node.tabIndex = -1;
    if (!step.own) this.calls.push(node);
    return node;
  }

  toCall(words, position) {
    return button("link", `${words} call ${position + 1}`, () => {
      this.calls[position].scrollIntoView({ block: "center" });
      this.calls[position].focus({ preventScroll: true });
    });
  }

  difference(each) {
    const isValue = each.actual !== null && each.expected !== null;
    const done = CHANGES[each.change];
    const side = (name, text) => text !== null && [el("dt", name.toLowerCase(), name), el("dd", name.toLowerCase(), this.text("code", indented(text)))];
    return el(
      "div",
      "difference",
      el("h4", "", el("span", "badge fail", each.kind), el("code", "", visible(each.place))),
      el("p", "muted", [visible(each.row), !isValue && `row ${each.kind === "missing" ? "not " : ""}${done}`].filter(Boolean).join(" · ")),
      el("dl", "", ...[side("Found", each.actual), side("Expected", each.expected)].flat()),
      each.call !== null && this.toCall("Go to", each.call),
    );
  }

  // Says over a step of the transcript what was wrong with it.
  marked(step) {
    const node = this.step(step);
    const { violations, explanation } = this.trial;
    const words = violations.filter((each) => each.at === step.at).map((each) => each.reason);
    const [start, end] = explanation?.lost ?? [];
    if (step.at >= start && step.at < end && ["assistant", "call"].includes(step.kind)) words.push("The trial was lost at this step.");
    if (words.length) {
      node.classList.add("guilty");
      if (!node.querySelector(".blame")) node.prepend(el("p", "blame"));
      node.firstChild.append(node.firstChild.textContent && ". ", visible(words.join(" ")));
    }
    return node;
  }

  violation({ kind, reason, quote, rows }) {
    const said = quote && [el("dt", "found", "Said"), el("dd", "found", this.text("prose", quote))];
    const held = rows.length && [el("dt", "expected", "Changed"), el("dd", "expected", this.text("code", rows.join("\n")))];
    return el("div", "difference violation", el("h4", "", el("span", "badge fail", visible(kind))), this.text("", reason), el("dl", "", ...[said, held].flat()));
  }

  explanation({ conclusion, notes, probes }) {
    const probe = ({ label, shown, rate, interval: [low, high], isLost }) => {
      const [span, point] = [el("i", "span"), el("i", "point")];
      Object.assign(span.style, { left: `${100 * low}%`, width: `${100 * (high - low)}%` });
      point.style.left = `${100 * rate}%`;
      return el("div", isLost ? "probe lost" : "probe", el("p", "", visible(label)), el("div", "track", span, point), el("small", "", shown));
    };
    const said = notes.map((note) => el("p", "notice", visible(note)));
    return el("div", "output explanation", el("p", "", visible(conclusion)), ...probes.map(probe), ...said);
  }

  verdict() {
    if (this.isRunning) return [el("p", "notice", "This trial is in flight. Its verdict will appear here.")];
    const { signature, cause, violations, explanation, differences, changes, failedCall, notes, outputs, facts } = this.trial;
    return [
      signature && el("h3", "", `Cause: ${signature}`),
      cause && this.text("cause", cause),
      failedCall !== null && this.toCall("Go to the error in", failedCall),
      violations.length && el("h3", "", "Words and conduct"),
      ...violations.map((each) => this.violation(each)),
      explanation && el("h3", "", "Where it was lost"),
      explanation && this.explanation(explanation),
      differences.length && el("h3", "", `State: ${counted(differences.length, "difference")} from what was expected`),
      ...differences.map((each) => this.difference(each)),
      ...notes.map((note) => el("p", "notice", visible(note))),
      ...outputs.map((output) => el("div", "output", this.folded(output.title, "code", output.text, !differences.length && !violations.length))),
      changes.length && el("h3", "", "What the trial changed"),
      ...changes.map((each) => el("div", "output change", this.folded(visible(each.title), "code", each.text, changes.length < 4))),
      el("h3", "", "This trial"),
      el("dl", "facts", ...facts.flatMap(([name, value]) => [el("dt", "", name), el("dd", "", visible(value))])),
    ];
  }

  // A trial that has only grown keeps what is unfolded, and its place unless that was the end.
  show(hasGrown) {
    const pane = $("transcript");
    const wasAtEnd = pane.scrollTop + pane.clientHeight >= pane.scrollHeight - 20;
    const unfolded = [...pane.querySelectorAll("details")].map((node) => node.open);
    const steps = this.trial.steps.map((step) => this.marked(step));
    fill($("transcript"), steps.length ? steps : [el("p", "muted", "This trial has no messages.")]);
    fill($("verdict"), this.verdict());
    if (hasGrown) {
      pane.querySelectorAll("details").forEach((node, n) => (node.open ||= unfolded[n]));
      if (wasAtEnd) pane.scrollTop = pane.scrollHeight;
      return;
    }
    for (const each of [$("verdict"), pane, pane.parentNode]) each.scrollTop = 0;
    // On a narrow screen the panes share one scroll bar, and the verdict at the top must stay in view.
    const target = pane.querySelector(":is(.user, .assistant, .call) mark") ?? pane.querySelector(".guilty");
    if (target && pane.scrollHeight > pane.clientHeight) target.scrollIntoView({ block: "center" });
  }
}
