// The films, what the reader has set on each, and the queue that screens them.
import { screenFile } from "./service.js";

const LANES = 2;
export const films = [];
const listeners = [];
let urgent;
let announcing = false;
let made = 0;

export const onChange = (listener) => listeners.push(listener);

export function changed() {
  if (announcing) return;
  announcing = true;
  queueMicrotask(() => {
    announcing = false;
    for (const listener of listeners) listener();
  });
}

class Film {
  id = ++made;
  state = "waiting"; // then screening, and done or failed; editing while a point is being moved
  version = 0;
  overrides = {}; // view, age and spacing
  drawn = {}; // the reader's lines by name, as two points in source pixels
  results = null; // by finding. They hold for the overrides and lines only while `state` is done
  picture = null;
  source = null;
  error = "";
  downloadError = "";
  #attempt;

  constructor(file) {
    this.file = file;
  }

  get query() {
    const lines = Object.entries(this.drawn).map(([name, ends]) => [name, ends.flat().join(",")]);
    return Object.fromEntries([...Object.entries(this.overrides).filter(([, value]) => value), ...lines]);
  }

  get corrected() {
    return Object.keys(this.query).length > 0;
  }

  get pending() {
    return !["done", "failed"].includes(this.state);
  }

  // The result that carries the CTR.
  get sizing() {
    return Object.values(this.results ?? {}).find((result) => "ctr" in result);
  }

  get lines() {
    const { ctr } = this.sizing ?? {};
    const ends = (name) => [name, this.drawn[name] ?? [ctr[name].start, ctr[name].end]];
    return Object.fromEntries(ctr ? ["thorax", "heart"].map(ends) : []);
  }

  update(fields) {
    Object.assign(this, fields);
    this.version++;
    changed();
  }

  #enter(state, fields) {
    this.#attempt?.abort();
    this.update({ state, error: "", downloadError: "", ...fields });
    queueMicrotask(fillLanes);
  }

  draw(name, ends) {
    this.#enter("editing", { drawn: { ...this.drawn, [name]: ends } });
  }

  enqueue() {
    this.#enter("waiting");
  }

  cancel() {
    this.#enter("failed", { error: "Screening was cancelled." });
  }

  // At once, ahead of the queue.
  async screen(fields) {
    this.#enter("screening", fields);
    const { signal } = (this.#attempt = new AbortController());
    try {
      const results = await screenFile(this.file, { ...this.query, preview: !this.picture }, signal);
      if (signal.aborted) return;
      const [{ preview, source }] = Object.values(results);
      for (const result of Object.values(results)) delete result.preview;
      this.#enter("done", { results, ...(preview && { picture: preview, source }) });
    } catch (error) {
      if (!signal.aborted) this.#enter("failed", { error: error.message });
    }
  }
}

function fillLanes() {
  const waiting = films.filter((film) => film.state === "waiting");
  const free = LANES - films.filter((film) => film.state === "screening").length;
  waiting.sort((a, b) => (b === urgent) - (a === urgent));
  for (const film of waiting.slice(0, Math.max(free, 0))) film.screen();
}

export function hurry(film) {
  urgent = film;
}

export function add(files) {
  const added = files.map((file) => new Film(file));
  films.push(...added);
  fillLanes();
  changed();
  return added;
}

export function remove(film) {
  films.splice(films.indexOf(film), 1);
  if (film.pending) film.cancel();
  changed();
}
