// A sharper picture of the film on show, fetched only once the screen could use its pixels.
import { screenFile } from "./service.js";

const PREVIEW_SIZE = 1024;
const DETAIL_SIZE = 3072;
const SETTLING_MS = 250; // films that are only passed over are not sent again

export class Detail {
  note = "";
  #film;
  #image;
  #attempt;
  #onChange;

  constructor(onChange) {
    this.#onChange = onChange;
  }

  // The best picture so far. `shownSize` is the film's longer side in the screen's own pixels.
  imageOf(film, shownSize) {
    if (film !== this.#film) {
      this.#attempt?.abort();
      [this.#film, this.#image, this.#attempt, this.note] = [film, null, null, ""];
    }
    if (!film) return null;
    const { width, height, image } = film.picture;
    if (!this.#attempt && Math.min(shownSize, Math.max(width, height)) > PREVIEW_SIZE * 1.1) this.#fetch(film);
    return this.#image ?? image;
  }

  async #fetch({ file, results }) {
    const { signal } = (this.#attempt = new AbortController());
    const [name] = Object.keys(results);
    this.note = "Loading detail…";
    await new Promise((resume) => setTimeout(resume, SETTLING_MS));
    const fetched = await screenFile(file, { findings: name, preview: true, preview_size: DETAIL_SIZE }, signal).catch(
      () => null,
    );
    if (signal.aborted) return;
    this.#image = fetched?.[name].preview.image;
    this.note = fetched ? "" : "Detail could not be loaded: this is a reduced picture";
    this.#onChange();
  }
}
