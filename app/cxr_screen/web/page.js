// Joins the parts: which film is selected, which two are compared, the toolbar and the keys.
import { showAnswer } from "./answer.js";
import { ROLES, byDate, retryComparison, showComparison } from "./comparison.js";
import { worklistCsv } from "./csv.js";
import { byId, html, put, save, show } from "./dom.js";
import { add, changed, films, hurry, onChange, remove } from "./films.js";
import { listenForFiles } from "./intake.js";
import { regionLegend } from "./layers.js";
import { catalogue } from "./service.js";
import { Viewer } from "./viewer.js";
import { answersOf } from "./wording.js";
import { inOrder, reveal, showWorklist } from "./worklist.js";

const ZOOM_STEP = 1.25;
const viewers = [new Viewer("Film"), new Viewer("Current film")];
const choice = { selected: null, ticked: [], swapped: false };
let arrivals = []; // until the reader acts, the most pressing of the films just added is selected
let revealed;

const inList = () => byId("films").contains(document.activeElement);
const eachViewer = (act) => () => viewers.forEach(act);

function select(film) {
  if (choice.ticked.length === 2) choice.ticked = [];
  choice.selected = film;
  hurry(film);
  changed();
}

function step(by) {
  const order = inOrder();
  const next = order[order.indexOf(choice.selected) + by];
  if (next) select(next);
}

function tick(film) {
  const others = choice.ticked.filter((other) => other !== film);
  choice.ticked = choice.ticked.includes(film) ? others : [...others.slice(0, 1), film];
  choice.swapped = false;
  if (choice.ticked.length === 2) choice.selected = film;
  changed();
}

function discard(unwanted) {
  const corrected = unwanted.filter((film) => film.corrected);
  const whose = corrected.length === 1 ? corrected[0].file.name : `${corrected.length} films`;
  if (corrected.length && !confirm(`Your corrections to ${whose} will be lost. Remove anyway?`)) return;
  const [order, gone, hadFocus] = [inOrder(), new Set(unwanted), inList()];
  if (gone.has(choice.selected)) {
    const place = order.indexOf(choice.selected);
    choice.selected = [order[place + 1], order[place - 1]].find((film) => film && !gone.has(film));
  }
  choice.ticked = choice.ticked.filter((film) => !gone.has(film));
  unwanted.forEach(remove);
  reveal(choice.selected, hadFocus);
}

function showLayerChoices() {
  const menu = byId("show-regions");
  for (const { finding, result } of choice.selected ? answersOf(choice.selected) : []) {
    if (!result.regions?.length || [...menu.options].some(({ value }) => value === finding.name)) continue;
    menu.append(html("option", { value: finding.name }, finding.classes[finding.positive]));
  }
  const finding = catalogue.findings.find(({ name }) => name === menu.value);
  show("legend", finding);
  if (finding) put("legend", ...regionLegend(finding));
  return { lines: byId("show-lines").checked, outlines: byId("show-outlines").checked, regions: menu.value };
}

function render() {
  const actions = { select, tick, remove: (film) => discard([film]) };
  document.querySelector("main").classList.toggle("empty", !films.length);
  showWorklist(choice, actions);
  const pressing = arrivals.length && inOrder().find((film) => arrivals.includes(film) && !film.pending);
  if (pressing && pressing !== choice.selected) return select(pressing);
  if (choice.selected !== revealed || arrivals.length) reveal((revealed = choice.selected), inList());
  if (arrivals.every((film) => !film.pending)) arrivals = [];

  const pair = choice.ticked.length === 2 ? [...byDate(choice.ticked)] : null;
  if (choice.swapped) pair?.reverse();
  const [shown, layers] = [pair ?? [choice.selected], showLayerChoices()];
  viewers.forEach((viewer, index) => viewer.show(shown[index], layers, pair ? `${ROLES[index]}: ` : ""));
  showComparison(pair);
  show("answer", !pair);
  if (choice.selected) showAnswer(choice.selected);
}

const CLICKS = {
  export: () => save(worklistCsv(inOrder()), "worklist.csv"),
  clear: () => discard([...films]),
  "retry-all": () => films.filter((film) => film.state === "failed").forEach((film) => film.enqueue()),
  "cancel-all": () => films.filter((film) => film.pending && !film.results).forEach((film) => film.cancel()),
  "zoom-in": eachViewer((viewer) => viewer.zoomBy(ZOOM_STEP)),
  "zoom-out": eachViewer((viewer) => viewer.zoomBy(1 / ZOOM_STEP)),
  reset: eachViewer((viewer) => viewer.reset()),
  invert: eachViewer((viewer) => viewer.invert()),
  "compare-close": () => select(choice.selected),
  "show-help": () => byId("help").showModal(),
  swap() {
    choice.swapped = !choice.swapped;
    changed();
  },
};
const KEYS = {
  n: () => step(1),
  p: () => step(-1),
  c: () => tick(choice.selected),
  l: () => byId("show-lines").click(),
  o: () => byId("show-outlines").click(),
  i: CLICKS.invert,
  0: CLICKS.reset,
  "+": CLICKS["zoom-in"],
  "=": CLICKS["zoom-in"],
  "-": CLICKS["zoom-out"],
  "?": CLICKS["show-help"],
  escape: CLICKS["compare-close"],
};
const LIST_KEYS = {
  arrowdown: KEYS.n,
  arrowright: KEYS.n,
  arrowup: KEYS.p,
  arrowleft: KEYS.p,
  delete: () => discard([choice.selected]),
};

document.onkeydown = (event) => {
  const typing = event.target.matches("#key, #overrides *") || byId("help").open;
  const key = event.key?.toLowerCase();
  const act = KEYS[key] ?? (inList() && LIST_KEYS[key]);
  if (!act || !films.length || typing || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  act();
};
for (const kind of ["pointerdown", "keydown", "click", "input", "wheel"]) {
  document.addEventListener(kind, () => (arrivals = []), { capture: true, passive: true });
}
for (const [id, act] of Object.entries(CLICKS)) byId(id).onclick = act;
byId("tools").onchange = changed;
byId("key").onchange = () => {
  CLICKS["retry-all"]();
  retryComparison();
};
window.onbeforeunload = (event) => {
  if (films.some((film) => film.corrected)) event.preventDefault();
};
listenForFiles((files) => {
  arrivals = add(files);
  if (arrivals.length) select(arrivals[0]);
});
if (matchMedia("(pointer: coarse)").matches) byId("tool").value = "pan";
byId("viewers").append(...viewers.map(({ element }) => element));
onChange(render);
