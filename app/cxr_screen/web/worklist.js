// The list of films: those that need attention first, with counts.
import { byId, html, put, show } from "./dom.js";
import { films } from "./films.js";
import { STANDINGS, answersOf, identityOf, marked, ratioOf, standingOf } from "./wording.js";

const ORDER = Object.keys(STANDINGS);
const PROGRESS = { waiting: "Waiting", screening: "Screening", editing: "Being corrected", failed: "Not analysed" };
const rows = new Map();

function statusLines(film) {
  const status = (standing, words) => html("span", { class: "status" }, marked(standing, words));
  if (film.state !== "done") return [status(standingOf(film), PROGRESS[film.state])];
  const answers = answersOf(film);
  const notable = answers.filter(({ standing }) => standing !== "absent");
  notable.sort((a, b) => ORDER.indexOf(a.standing) - ORDER.indexOf(b.standing));
  const lines = answers.every(({ undecided }) => undecided)
    ? [status("uncertain", "Indeterminate")]
    : notable.map(({ standing, words }) => status(standing, words));
  return [...(lines.length ? lines : [status("absent", "Not flagged")]), html("span", {}, ratioOf(film.sizing))];
}

function makeRow(film, actions) {
  const { name } = film.file;
  const tick = html("input", { type: "checkbox", "aria-label": `Compare ${name}` });
  const open = html("button", { type: "button", class: "open", title: name });
  const remove = html("button", { type: "button", class: "remove", "aria-label": `Remove ${name}` }, "×");
  tick.onchange = () => actions.tick(film);
  open.onclick = () => actions.select(film);
  remove.onclick = () => actions.remove(film);
  return { item: html("li", {}, html("label", {}, tick), open, remove), tick, open, remove };
}

function refresh(row, film, { selected, ticked }) {
  const current = film === selected;
  if (row.version !== film.version) {
    const whose = film.source ? [html("span", { class: "hint whose" }, identityOf(film))] : [];
    row.open.replaceChildren(html("b", {}, film.file.name), ...whose, ...statusLines(film));
    row.version = film.version;
    if (!(film.pending && film.results)) row.standing = standingOf(film); // counts hold still during a drag
  }
  // A film keeps its place while it is being corrected, so that "next" skips none.
  if (!(current && row.screened)) row.rank = ORDER.indexOf(row.standing);
  row.screened = Boolean(film.results);
  row.tick.checked = ticked.includes(film);
  if (row.current === current) return;
  row.current = current;
  row.open.setAttribute("aria-current", current);
  for (const control of [row.tick, row.open, row.remove]) control.tabIndex = current ? 0 : -1;
}

function showCounts() {
  const standings = [...rows.values()].map((row) => row.standing);
  const counts = ORDER.map((standing) => {
    const count = standings.filter((other) => other === standing).length;
    return count && marked(standing, `${count} ${STANDINGS[standing].count}`);
  });
  put("counts", html("b", {}, `${films.length} film${films.length === 1 ? "" : "s"}`), ...counts);
  show("retry-all", standings.includes("failed"));
  show(
    "cancel-all",
    films.some((film) => film.pending && !film.results),
  );
  show("compare-hint", films.length > 1);
}

export const inOrder = () => films.filter((film) => rows.has(film)).sort((a, b) => rows.get(a).rank - rows.get(b).rank);

export function reveal(film, focus) {
  rows.get(film)?.item.scrollIntoView({ block: "nearest", inline: "nearest" });
  if (focus) rows.get(film)?.open.focus();
}

export function showWorklist(choice, actions) {
  const [list, focused, kept] = [byId("films"), document.activeElement, new Set(films)];
  for (const [film, row] of rows) {
    if (kept.has(film)) continue;
    row.item.remove();
    rows.delete(film);
  }
  for (const film of films) {
    if (!rows.has(film)) rows.set(film, makeRow(film, actions));
    refresh(rows.get(film), film, choice);
  }
  let place = list.firstChild;
  for (const { item } of inOrder().map((film) => rows.get(film))) {
    if (item === place) place = place.nextSibling;
    else list.insertBefore(item, place);
  }
  if (list.contains(focused)) focused.focus({ preventScroll: true }); // moving a row drops its focus
  showCounts();
}
