// The list of films, and the calls to the service.
import { headline, showAnswer, showMeasurement } from "./answer.js";
import { byId, html } from "./dom.js";
import { showFilm, showLayers } from "./viewer.js";

const BUSY_RETRIES = 5;
const films = [];
let selected;
let queue = Promise.resolve();

async function post({ file, task, view }, options, retries = BUSY_RETRIES) {
  const query = new URLSearchParams({ ...options, ...(view && { view }) });
  const key = byId("key").value.trim();
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  const reply = await fetch(`screen/${task}?${query}`, { method: "POST", body: file, headers }).catch(() => {
    throw new Error("The service could not be reached, or the file could not be read.");
  });
  if (reply.ok) return reply;
  if (reply.status === 401) throw new Error("This service needs a valid API key. Enter it in the API key field.");
  if (reply.status === 503 && retries) {
    await new Promise((resume) => setTimeout(resume, 1000 * (reply.headers.get("Retry-After") ?? 2)));
    return post({ file, task, view }, options, retries - 1);
  }
  const problem = await reply.json().catch(() => ({}));
  throw new Error(problem.detail ?? `The service answered with error ${reply.status}.`);
}

const statusOf = (film) => (film.result ? headline(film.result) : film.error ? "Not analysed" : "Screening…");

function restoreLines(film) {
  const ctr = film.result?.ctr;
  const ends = (name) => [name, [[...ctr[name].start], [...ctr[name].end]]];
  film.lines = Object.fromEntries(ctr ? ["thorax", "heart"].map(ends) : []);
  film.corrected = false;
}

function select(film) {
  selected = film;
  const { result } = film;
  for (const other of films) other.button.setAttribute("aria-current", other === film);
  byId("headline").textContent = statusOf(film);
  byId("error").textContent = film.error ?? "";
  byId("viewer").hidden = byId("details").hidden = !result;
  byId("measurement").hidden = !result?.ctr;
  if (!result) {
    for (const id of ["summary", "warnings"]) byId(id).replaceChildren();
    return;
  }
  showAnswer(result);
  if (result.ctr) showMeasurement(result, film.lines, film.corrected);
  showFilm(result, film.lines, () => {
    film.corrected = true;
    showMeasurement(result, film.lines, true);
  });
}

function screen(film) {
  const request = { file: film.file, task: byId("task").value, view: byId("view").value };
  const update = (state) => {
    if (film.request !== request) return; // overtaken by a newer choice of task or view
    Object.assign(film, { result: null, error: null, ...state });
    restoreLines(film);
    film.button.lastChild.textContent = statusOf(film);
    if (film === selected) select(film);
  };
  film.request = request;
  update({});
  queue = queue
    .then(async () => update({ result: await (await post(request, { preview: true })).json() }))
    .catch((error) => update({ error: error.message }));
}

function add(files) {
  const added = [...files].map((file) => ({ file, button: html("button", { type: "button" }, file.name, html("small")) }));
  for (const film of added) {
    film.button.onclick = () => select(film);
    byId("films").append(html("li", {}, film.button));
    films.push(film);
    screen(film);
  }
  if (added.length) select(added[0]);
}

async function download({ format, suffix }) {
  const { file, request } = selected;
  byId("error").textContent = "";
  try {
    const reply = await post(request, { format, layer: byId("show-regions").checked ? "regions" : "none" });
    const href = URL.createObjectURL(await reply.blob());
    html("a", { href, download: `${file.name}.${request.task}.${suffix}` }).click();
    URL.revokeObjectURL(href);
  } catch (error) {
    byId("error").textContent = error.message;
  }
}

byId("files").onchange = ({ target }) => {
  add(target.files);
  target.value = "";
};
document.ondragover = (event) => {
  event.preventDefault();
  document.body.classList.add("dragging");
};
document.ondragleave = () => document.body.classList.remove("dragging");
document.ondrop = (event) => {
  event.preventDefault();
  document.body.classList.remove("dragging");
  add(event.dataTransfer.files);
};
byId("task").onchange = () => films.forEach(screen);
byId("view").onchange = () => selected && screen(selected);
byId("key").onchange = () => films.filter((film) => film.error).forEach(screen);
byId("show-outlines").onchange = byId("show-regions").onchange = showLayers;
byId("reset").onclick = () => {
  restoreLines(selected);
  select(selected);
};
for (const button of byId("downloads").children) button.onclick = () => download(button.dataset);
