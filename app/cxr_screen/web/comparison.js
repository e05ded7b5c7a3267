// Two films, each with the reader's corrections, compared by the service.
import { byId, html, put, save, show } from "./dom.js";
import { changed } from "./films.js";
import { request, requestJson } from "./service.js";
import { answersOf, identityOf, marked, ratioOf, signed, warningItems } from "./wording.js";

const TRENDS = { larger: "Larger", smaller: "Smaller", unchanged: "No clear change", not_comparable: "Not comparable" };
export const ROLES = ["Prior", "Current"];
let asked = {}; // the pair, a key for its state, and then its answer or its error

// The earlier study is the prior. Where the dates do not tell, the film ticked first is.
export function byDate(pair) {
  const [first, second] = pair.map((film) => film.source?.study_date);
  return first && second && second < first ? [pair[1], pair[0]] : pair;
}

function upload(pair) {
  const [body, query] = [new FormData(), {}];
  ["prior", "file"].forEach((field, index) => {
    body.append(field, pair[index].file, field);
    for (const [name, value] of Object.entries(pair[index].query)) query[`${field}_${name}`] = value;
  });
  return { body, query };
}

async function ask(current) {
  current.attempt = new AbortController();
  try {
    current.answer = await requestJson("compare", "trend", { ...upload(current.pair), signal: current.attempt.signal });
  } catch (error) {
    current.error = error.message;
  }
  changed();
}

async function download(format, type, ending) {
  const current = asked;
  const { body, query } = upload(current.pair);
  const name = `${current.pair.map((film) => film.file.name).join(" to ")}.${ending}`;
  try {
    save(await request("compare", { body, query: { ...query, format }, type }), name);
    current.error = "";
  } catch (error) {
    current.error = `Nothing was downloaded. ${error.message}`;
  }
  changed();
}

function describe(film, index) {
  const answer = film.state === "done" && answersOf(film).find(({ result }) => result === film.sizing);
  const lines = [
    html("b", {}, film.file.name),
    identityOf(film),
    ...(answer ? [marked(answer.standing, answer.words), ratioOf(answer.result)] : []),
  ];
  return [html("h3", {}, ROLES[index]), ...lines.map((line) => html("p", {}, line))];
}

function figures({ change, interval, change_mm: mm }) {
  const range = interval.map((limit) => signed(limit, 3)).join(" to ");
  const width = mm === null ? "" : `; heart ${signed(mm, 0)} mm`;
  return [
    html("strong", { class: "figure" }, signed(change, 3)),
    html("span", { class: "hint" }, ` change in CTR, interval ${range}${width}`),
  ];
}

export function showComparison(pair) {
  show("comparison", pair);
  const key = JSON.stringify(pair?.map((film) => [film.id, film.state, film.query]));
  if (key !== asked.key) {
    asked.attempt?.abort();
    asked = { key, pair };
    if (pair?.every((film) => film.state === "done")) ask(asked);
  }
  if (!pair) return;
  const { answer } = asked;
  const failed = pair.find((film) => film.state === "failed");
  const error = failed ? `${failed.file.name} was not analysed. ${failed.error}` : asked.error;
  put("trend", answer ? TRENDS[answer.trend] : error ? "Not compared" : "Comparing…");
  put("change", ...(answer?.interval ? figures(answer) : []));
  put("change-summary", answer && (answer.reason ?? answer.summary));
  put("compare-error", error);
  put("compare-warnings", ...warningItems(answer?.warnings ?? []));
  put("compared", ...pair.flatMap(describe));
  show("compare-retry", error && !answer);
  show("compare-saving", answer);
}

export function retryComparison() {
  for (const film of asked.pair ?? []) if (film.state === "failed") film.screen();
  asked.key = null;
  changed();
}

byId("compare-retry").onclick = retryComparison;
byId("compare-json").onclick = () => download("json", "application/json", "json");
byId("compare-overlay").onclick = () => download("overlay", "image/png", "png");
