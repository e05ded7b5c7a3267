// One film, upright, with zoom, pan, brightness and contrast.
import { Calipers } from "./calipers.js";
import { Detail } from "./detail.js";
import { clamp, html, svg } from "./dom.js";
import { listenForGestures } from "./gestures.js";
import { outlineShapes, regionNumbers, regionShapes } from "./layers.js";
import { currentRatio } from "./measurement.js";
import { identityOf } from "./wording.js";

const RESTING = { zoom: 1, x: 0, y: 0, brightness: 1, contrast: 1, inverted: false };
const MOST_ZOOM = 16;
const percent = (share) => `${Math.round(share * 100)}%`;

export class Viewer {
  film = null;
  matrix = new DOMMatrix(); // source pixels to the viewer's own
  #look = { ...RESTING };
  #layers = {};
  #version;
  #image = html("img", { alt: "The chest film" });
  #regions = svg("g", { class: "regions" });
  #outlines = svg("g", { class: "outlines" });
  #numbers = svg("g", { class: "numbers" });
  #title = html("p", { class: "corner title" });
  #readout = html("p", { class: "corner bottom" });
  #calipers = new Calipers(this);
  #detail = new Detail(() => this.#place());

  constructor(label) {
    const drawing = svg("svg", {}, this.#regions, this.#outlines, this.#numbers, this.#calipers.drawing);
    const parts = [this.#image, drawing, this.#title, this.#readout, this.#calipers.points];
    this.element = html("div", { class: "viewer", role: "group", "aria-label": label, tabindex: 0 }, ...parts);
    listenForGestures(this);
    new ResizeObserver(() => this.#place()).observe(this.element);
  }

  // `layers` has `lines`, `outlines`, and `regions`, which names a finding.
  show(film, layers, role = "") {
    this.element.hidden = !film;
    const version = JSON.stringify([film?.id, film?.version, layers, role]);
    if (version === this.#version) return;
    if (film !== this.film) this.#look = { ...RESTING };
    [this.film, this.#layers, this.#version] = [film, layers, version];
    this.#title.textContent = film ? [role + film.file.name, film.source && identityOf(film)].join("\n").trim() : "";
    this.#outlines.replaceChildren(...outlineShapes((layers.outlines && film?.picture?.outlines) || {}));
    this.#regions.replaceChildren(...regionShapes(this.#shownRegions));
    this.#place();
  }

  get #shownRegions() {
    return this.film?.results?.[this.#layers.regions]?.regions ?? [];
  }

  get #orientation() {
    return this.film.sizing.orientation;
  }

  // About a point given from the viewer's centre.
  zoomBy(factor, [x, y] = [0, 0]) {
    const look = this.#look;
    const step = clamp(look.zoom * factor, 0.5, MOST_ZOOM) / look.zoom;
    this.#change({ zoom: look.zoom * step, x: x + (look.x - x) * step, y: y + (look.y - y) * step });
  }

  panBy(x, y) {
    this.#change({ x: this.#look.x + x, y: this.#look.y + y });
  }

  // Rightwards raises the contrast, and upwards the brightness.
  windowBy(x, y) {
    const scaled = (value, pixels) => clamp(value * 2 ** (pixels / 300), 0.25, 6);
    this.#change({ contrast: scaled(this.#look.contrast, x), brightness: scaled(this.#look.brightness, -y) });
  }

  invert() {
    this.#change({ inverted: !this.#look.inverted });
  }

  reset() {
    this.#change(RESTING);
  }

  #change(look) {
    Object.assign(this.#look, look);
    this.#place();
  }

  #place() {
    const [picture, look] = [this.film?.picture, this.#look];
    const { clientWidth: across, clientHeight: down } = this.element;
    this.#image.hidden = !picture;
    if (!picture || !across || !down) {
      this.#image.removeAttribute("src");
      this.#numbers.replaceChildren();
      this.#calipers.show({});
      this.#detail.imageOf(null);
      this.#readout.textContent = "";
      return;
    }
    const { width, height } = picture;
    const { rotation, mirrored } = this.#orientation;
    const turn = new DOMMatrix().rotate(rotation).scale(mirrored ? -1 : 1, 1);
    const wide = Math.abs(turn.a) * width + Math.abs(turn.c) * height;
    const tall = Math.abs(turn.b) * width + Math.abs(turn.d) * height;
    const scale = look.zoom * Math.min(across / wide, down / tall);
    look.x = clamp(look.x, (-wide * scale) / 2, (wide * scale) / 2); // some of the film stays in view
    look.y = clamp(look.y, (-tall * scale) / 2, (tall * scale) / 2);
    const centred = new DOMMatrix().translate(across / 2 + look.x, down / 2 + look.y);
    this.matrix = centred
      .scale(scale)
      .multiply(turn)
      .translate(-width / 2, -height / 2);

    const image = this.#detail.imageOf(this.film, Math.max(width, height) * scale * devicePixelRatio);
    if (this.#image.src !== image) this.#image.src = image;
    Object.assign(this.#image.style, {
      width: `${width}px`,
      height: `${height}px`,
      transform: this.matrix,
      filter: `invert(${Number(look.inverted)}) brightness(${look.brightness}) contrast(${look.contrast})`,
    });
    for (const layer of [this.#regions, this.#outlines]) layer.setAttribute("transform", this.matrix);
    this.#numbers.replaceChildren(...regionNumbers(this.#shownRegions, this.matrix));
    this.#calipers.show(this.#layers.lines ? this.film.lines : {});
    this.#readout.textContent = this.#describe();
  }

  #describe() {
    const { zoom, brightness, contrast, inverted } = this.#look;
    const { rotation, mirrored } = this.#orientation;
    const turned = Math.round(rotation) % 360;
    const ratio = currentRatio(this.film);
    const notes = [
      ratio && `CTR ${ratio}`,
      mirrored && "Shown mirrored",
      turned && `Turned ${turned}°`,
      zoom !== 1 && `Zoom ×${zoom.toFixed(1)}`,
      (brightness !== 1 || contrast !== 1) && `Brightness ${percent(brightness)}, contrast ${percent(contrast)}`,
      inverted && "Inverted",
      this.#detail.note,
    ];
    return notes.filter(Boolean).join(" · ");
  }
}
