
// The task-by-trial grid of one run. Its cells are made once; filters only hide rows and dim cells.

const ARROWS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0], Home: [0, -Infinity], End: [0, Infinity] };
const passes = (task) => task.trials.filter(([, , , outcome]) => outcome === "pass").length;
const finished = (task) => task.trials.filter(([, , , outcome]) => outcome !== "running").length;
const rate = (task) => (finished(task) ? passes(task) / finished(task) : 0);
const score = (task) => `${passes(task)}/${finished(task)}`;

class Grid {
  constructor(run, baseline) {
    this.run = run;
    this.byNode = new Map();
    const before = new Map(baseline?.tasks.map((task) => [task.uid, task]));
    this.rows = run.tasks.map((task) => this.row(task, before.get(task.uid)));
    this.widest = this.rows.reduce((most, row) => Math.max(most, row.trials.length), 1);
  }

  row(task, before) {
    const row = { task, rate: rate(task), change: before ? rate(task) - rate(before) : 0 };
    const cells = el("div", "cells");
    row.trials = task.trials.map(([id, key, line, outcome, silent, number], column) => {
      const cause = this.run.causes[number] ?? null;
      const node = el("button", `cell ${outcome}`);
      node.tabIndex = -1;
      node.title = visible(`Trial ${column + 1}: ${OUTCOMES[outcome]}${cause === null ? "" : `. ${cause}`}`);
      const trial = { id, key, line, outcome, silent, cause, column, row, node };
      this.byNode.set(cells.appendChild(node), trial);
      return trial;
    });
    const [, file, name] = visible(task.uid).match(/^([^:]*:(?=.))?(.*)$/s);
    const was = before && el("small", row.change < 0 ? "fell" : "", `was ${score(before)}`);
    const label = el("div", "name", el("span", "", ...breakable(name)), file && el("small", "", file.slice(0, -1)));
    row.node = el("div", "row", label, el("div", "score", was, `${was ? "now " : ""}${score(task)}`), cells);
    row.node.setAttribute("role", "group");
    row.node.setAttribute("aria-label", (label.title = visible(task.uid)));
    return row;
  }

  draw(order, keeps) {
    const key = { worst: (row) => row.rate, drop: (row) => row.change, file: () => 0 }[order];
    for (const row of this.rows) {
      row.kept = row.trials.filter((trial) => !trial.node.classList.toggle("dim", !keeps(trial)));
    }
    this.shown = this.rows.filter((row) => row.kept.length).sort((a, b) => key(a) - key(b));
    this.kept = this.shown.flatMap((row) => row.kept);
    $("grid").style.setProperty("--columns", Math.min(this.widest, 25));
    const hadFocus = $("grid").contains(document.activeElement);
    fill($("grid"), this.shown.map((row) => row.node));
    this.select(this.kept.includes(this.selected) ? this.selected : this.kept[0]);
    if (hadFocus) this.focus({ preventScroll: true });
  }

  find(key) {
    return [...this.byNode.values()].find((trial) => trial.key === key);
  }

  focus(options) {
    (this.selected?.node.isConnected ? this.selected.node : $("grid")).focus(options);
  }

  // The grid is one stop for the Tab key, and the arrows move within it.
  select(trial) {
    if (this.selected) this.selected.node.tabIndex = -1;
    if ((this.selected = trial)) trial.node.tabIndex = 0;
  }

  move(from, [down, across]) {
    const row = this.shown[this.shown.indexOf(from.row) + down] ?? from.row;
    this.select(row.trials[Math.max(0, Math.min(row.trials.length - 1, from.column + across))]);
    this.selected.node.focus();
  }

  // The nearest trial before or after that the filters keep.
  neighbour(from, way) {
    const all = this.shown.flatMap((row) => row.trials);
    const at = all.indexOf(from);
    return (way > 0 ? all.slice(at + 1) : all.slice(0, Math.max(at, 0)).reverse()).find((trial) => trial.row.kept.includes(trial));
  }
}
