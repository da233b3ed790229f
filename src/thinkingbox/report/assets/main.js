// Ties the controls and the keyboard to the grid and the open trial. The address holds them all, for links and for Back.

const dialog = $("trial");
const CONTROLS = { search: "", outcome: "", group: "", order: "worst" };
let grids = [];
let grid, opened, typing;
let cause = null;
let search = { words: "", pattern: null, found: new Set(), chunks: 0, note: "" };

function address(trial) {
  const chosen = Object.entries(CONTROLS).filter(([id, usual]) => $(id).value !== usual);
  const query = new URLSearchParams(chosen.map(([id]) => [id, $(id).value]));
  if (index.runs.length > 1) query.set("run", grid.run.name);
  if (cause !== null) query.set("cause", cause);
  if (trial) query.set("trial", trial.key);
  return location.href.split("#")[0] + (query.size ? `#${query}` : "");
}

function draw() {
  const [outcome, group] = [$("outcome").value, $("group").value];
  const { pattern, found } = search;
  grid.draw(
    $("order").value,
    (trial) =>
      (!outcome || (outcome === "silent" ? trial.silent : trial.outcome === outcome)) &&
      (!group || trial.row.task.groups.includes(group)) &&
      (cause === null || trial.cause === cause) &&
      (!pattern || found.has(trial.id) || pattern.test(visible(trial.row.task.uid))),
  );
  for (const node of document.querySelectorAll("[data-cause]")) node.setAttribute("aria-pressed", grid.run.causes[node.dataset.cause] === cause);
  $("clear").hidden = !(outcome || group || pattern || cause !== null);
  drawStatus();
}

function drawStatus() {
  const why = cause === null ? "" : ` failed with: ${visible(cause)}`;
  const advice = $("clear").hidden && grid.kept.length ? " Choose one to read it." : "";
  const counts = `${counted(grid.kept.length, "trial")} in ${counted(grid.shown.length, "task")}`;
  $("status").textContent = `${counts}${why}.${advice}${search.note}`;
}

// The reader has changed a filter.
function filter() {
  clearTimeout(typing);
  history.replaceState(null, "", address());
  $("grid").scrollTop = 0;
  return applyFilters();
}

function showRun(number, group = "") {
  $("run").value = number;
  for (const node of document.querySelectorAll("[data-run]")) node.hidden = +node.dataset.run !== number;
  grid = grids[number] ??= new Grid(index.runs[number], number ? index.runs[0] : null);
  const groups = ["", ...new Set(grid.run.tasks.flatMap((task) => task.groups))].sort();
  if (groups.join() !== [...$("group").options].map((option) => option.value).join() || !$("group").length)
    fill($("group"), groups.map((name) => new Option(visible(name) || "All groups", name)));
  $("group").value = groups.includes(group) ? group : "";
}

// Draws at once, and again when the chunks that are new to this search have been read.
async function applyFilters() {
  const words = $("search").value.trim();
  if (words !== search.words) search = { words, pattern: patternOf(words), found: new Set(), chunks: 0, note: words && " Searching…" };
  draw();
  const mine = search;
  if (!words) return;
  const goOn = (share) => {
    if (mine.note) mine.note = ` Searching… ${10 * Math.floor(10 * share)}%`;
    drawStatus();
    return search === mine;
  };
  mine.work = Promise.resolve(mine.work).then(() => searchTrials(mine, goOn)).then(
    () => (mine.note = ""),
    (error) => (mine.note = ` Transcripts could not be searched: ${error.message}.`),
  );
  await mine.work;
  if (search === mine) draw();
}

async function showTrial(trial) {
  const before = opened;
  opened = trial;
  const content = await loadTrial(trial.id).catch((error) => error);
  if (opened !== trial) return;
  grid.select(trial);
  $("trial-outcome").className = `badge ${trial.outcome}`;
  $("trial-outcome").textContent = trial.silent ? "failed silently" : OUTCOMES[trial.outcome];
  fill($("trial-title"), breakable(visible(trial.row.task.uid)));
  const line = trial.line ? `, line ${trial.line}` : "";
  $("trial-place").textContent = `Trial ${trial.column + 1} of ${trial.row.trials.length} · ${visible(grid.run.name)}${line}`;
  $("previous").disabled = !grid.neighbour(trial, -1);
  $("next").disabled = !grid.neighbour(trial, 1);
  const isSame = dialog.open && before?.key === trial.key;
  if (!dialog.open) dialog.showModal();
  if (content instanceof Error) {
    fill($("transcript"), [el("p", "notice", `This trial cannot be read: ${content.message}.`)]);
    fill($("verdict"), []);
  } else if (!isSame || before.id !== trial.id) new TrialView(content, search.pattern, trial.outcome === "running").show(isSame);
}

// The first trial that is opened is a step in the history, so that Back closes it.
function openTrial(trial) {
  if (!trial) return;
  if (opened) history.replaceState(history.state, "", address(trial));
  else history.pushState("trial", "", address(trial));
  showTrial(trial);
}

function closeTrial() {
  if (history.state === "trial") history.back();
  else history.replaceState(null, "", address());
  hideTrial();
}

function hideTrial() {
  opened = null;
  if (!dialog.open) return;
  dialog.close();
  grid.focus();
}

function followAddress() {
  const query = new URLSearchParams(location.hash.slice(1));
  const key = query.get("trial");
  const holds = (run) => run.tasks.some((task) => task.trials.some((trial) => trial[1] === key));
  const named = (run) => run.name === query.get("run");
  const choices = [(run) => named(run) && holds(run), holds, named, () => true];
  showRun(choices.map((fits) => index.runs.findLastIndex(fits)).find((number) => number >= 0), query.get("group"));
  for (const id of ["search", "outcome", "order"]) {
    $(id).value = query.get(id) ?? CONTROLS[id];
    if ($(id).selectedIndex < 0) $(id).value = CONTROLS[id];
  }
  cause = query.get("cause");
  applyFilters();
  const trial = grid.find(key);
  $("lost").hidden = !key || Boolean(trial);
  if (trial) showTrial(trial);
  else hideTrial();
}

// The index has changed. What the reader has chosen stays.
function refresh() {
  const key = grid.selected?.key;
  grids = [];
  showRun(+$("run").value, $("group").value);
  grid.select(grid.find(key));
  applyFilters();
  if (opened && grid.find(opened.key)) showTrial(grid.find(opened.key));
}

function switchTheme() {
  const root = document.documentElement.dataset;
  const isDark = root.theme ? root.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.theme = isDark ? "light" : "dark";
}

const browse = (way) => openTrial(opened ? grid.neighbour(opened, way) : grid.selected);

async function leaveSearch() {
  await filter();
  if (document.activeElement === $("search")) grid.focus();
}

$("theme").addEventListener("click", switchTheme);
$("run").addEventListener("change", () => {
  showRun(+$("run").value);
  cause = null;
  filter();
});
for (const id of ["outcome", "group", "order"]) $(id).addEventListener("change", filter);
$("search").addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(() => (opened ? applyFilters() : filter()), 200);
});
$("clear").addEventListener("click", () => {
  $("search").value = $("outcome").value = $("group").value = "";
  cause = null;
  filter();
  grid.focus();
});
addEventListener("click", (event) => {
  const node = event.target.closest("[data-cause]");
  if (!node) return;
  const chosen = grid.run.causes[node.dataset.cause];
  cause = cause === chosen ? null : chosen;
  filter();
  $("status").scrollIntoView({ block: "nearest" });
});
$("grid").addEventListener("click", (event) => openTrial(grid.byNode.get(event.target)));
$("previous").addEventListener("click", () => browse(-1));
$("next").addEventListener("click", () => browse(1));
$("close").addEventListener("click", closeTrial);
dialog.addEventListener("mousedown", (event) => {
  if (event.target !== dialog) return;
  // Or the click would take the focus from the grid again.
  event.preventDefault();
  closeTrial();
});
dialog.addEventListener("close", () => opened && !dialog.open && closeTrial());
addEventListener("popstate", followAddress);
addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const { key, target } = event;
  if (target === $("search") && (key === "Enter" || key === "ArrowDown")) leaveSearch();
  else if (target.matches("input, select")) return;
  else if (key === "Escape" && opened) closeTrial();
  else if (grid.byNode.has(target) && ARROWS[key]) grid.move(grid.byNode.get(target), ARROWS[key]);
  else if (key === "j" || key === "k") browse(key === "j" ? 1 : -1);
  else if (key === "/") $("search").focus();
  else if (key === "t") switchTheme();
  else return;
  event.preventDefault();
});

followAddress();
