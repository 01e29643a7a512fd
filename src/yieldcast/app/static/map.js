// Panning and zooming of the overview, and the base map under it. Lengths are Web Mercator's
// metres from the map's top left corner.

const WORLD = 2 * Math.PI * 6378137;
const TILE_PIXELS = 256;
const DEEPEST_TILES = 18;
const NARROWEST = 100;
const DOT_ZOOM = 6;
const DRAG_PIXELS = 4;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export function enableMap(panel) {
  const svg = panel.querySelector("svg.map");
  const box = svg.viewBox.baseVal;
  const whole = { width: box.width, height: box.height };
  const names = svg.querySelector("g[font-size]");
  const letter = Number(names.getAttribute("font-size"));
  const dots = svg.querySelectorAll("circle");
  const tiles = svg.insertBefore(document.createElementNS(svg.namespaceURI, "g"), svg.firstChild);
  const baseMap = panel.querySelector("[data-tiles]");
  const scale = () => svg.getScreenCTM().a;
  const under = (event) => new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
  let settling;

  function moved() {
    const metres = (svg.dataset.metres / whole.width) * (svg.clientWidth / scale());
    drawRuler(panel.querySelector(".ruler"), metres);
    clearTimeout(settling);
    settling = setTimeout(() => drawTiles(svg, tiles, baseMap.checked && baseMap.dataset.tiles), 150);
  }

  function zoom(factor, about = { x: box.x + box.width / 2, y: box.y + box.height / 2 }) {
    const width = Math.min(Math.max(box.width / factor, NARROWEST), whole.width);
    const [kept, share] = [width / box.width, width / whole.width];
    const corner = { x: about.x - (about.x - box.x) * kept, y: about.y - (about.y - box.y) * kept };
    Object.assign(box, share > 0.999 ? { x: 0, y: 0 } : corner, { width, height: whole.height * share });
    svg.classList.toggle("zoomed", share <= 0.999);
    svg.style.setProperty("--shrink", share);
    names.setAttribute("font-size", letter * share);
    for (const dot of dots) dot.toggleAttribute("hidden", dot.dataset.span > 2 * dot.r.baseVal.value * share);
    moved();
  }

  function pan(right, down) {
    box.x += right;
    box.y += down;
    moved();
  }

  for (const button of panel.querySelectorAll("[data-zoom]")) {
    button.addEventListener("click", () => zoom(Number(button.dataset.zoom)));
  }
  baseMap.addEventListener("change", () => {
    panel.querySelector(".credit").hidden = !baseMap.checked;
    moved();
  });
  svg.tabIndex = 0;
  svg.addEventListener("keydown", (event) => {
    const [arrow, factor] = [ARROWS[event.key], { "+": 2, "=": 2, "-": 0.5 }[event.key]];
    if (event.ctrlKey || event.metaKey || event.altKey || !(arrow || factor)) return;
    event.preventDefault();
    if (arrow) pan(...arrow.map((way) => (way * box.width) / 8));
    else zoom(factor);
  });
  svg.addEventListener("wheel", (event) => {
    // Until the map is in use, the wheel scrolls the page past it.
    if (!(event.ctrlKey || svg.matches(".zoomed, :focus"))) return;
    event.preventDefault();
    zoom(event.deltaY < 0 ? 1.25 : 0.8, under(event));
  }, { passive: false });
  enableDragging(svg, (right, down) => pan(-right / scale(), -down / scale()));
  svg.addEventListener("click", (event) => {
    // Dots may hide one another, so one with a boundary under it leads closer in.
    if (event.defaultPrevented || !(event.target.dataset.span > 0)) return;
    event.preventDefault();
    zoom(DOT_ZOOM, under(event));
  });
  new ResizeObserver(moved).observe(svg);
}

function enableDragging(svg, drag) {
  let last, travelled = 0;
  svg.addEventListener("pointerdown", (event) => ([last, travelled] = [event, 0]));
  svg.addEventListener("pointermove", (event) => {
    if (!(last && event.buttons && event.isPrimary)) return;
    const [right, down] = [event.clientX - last.clientX, event.clientY - last.clientY];
    [last, travelled] = [event, travelled + Math.hypot(right, down)];
    if (travelled > DRAG_PIXELS) drag(right, down);
  });
  addEventListener("pointerup", () => (last = null));
  svg.addEventListener("dragstart", (event) => event.preventDefault());
  svg.addEventListener("click", (event) => travelled > DRAG_PIXELS && event.preventDefault());
}

function drawRuler(ruler, metresAcross) {
  const power = 10 ** Math.floor(Math.log10(metresAcross / 8));
  const metres = [1, 2, 5, 10].map((step) => step * power).find((m) => m >= metresAcross / 8);
  ruler.textContent = metres >= 1000 ? `${metres / 1000} km` : `${metres} m`;
  ruler.style.width = `${(100 * metres) / metresAcross}%`;
}

/** Cover what is in view with tiles from `address`, or clear them if there is none. */
function drawTiles(svg, layer, address) {
  layer.replaceChildren();
  if (!address) return;
  const [box, scale] = [svg.viewBox.baseVal, svg.getScreenCTM().a];
  const z = Math.min(Math.max(Math.round(Math.log2((WORLD * scale) / TILE_PIXELS)), 0), DEEPEST_TILES);
  const size = WORLD / 2 ** z;
  const [east, north] = svg.dataset.corner.split(" ").map(Number);
  const [left, top] = [east + WORLD / 2, WORLD / 2 - north];
  const span = (middle, pixels) => {
    const [first, last] = [-1, 1].map((side) => Math.floor((middle + (side * pixels) / scale / 2) / size));
    return Array.from({ length: last - first + 1 }, (_, n) => first + n).filter((n) => n >= 0 && n < 2 ** z);
  };
  for (const x of span(left + box.x + box.width / 2, svg.clientWidth)) {
    for (const y of span(top + box.y + box.height / 2, svg.clientHeight)) {
      const tile = layer.appendChild(document.createElementNS(svg.namespaceURI, "image"));
      const href = address.replace("{z}", z).replace("{x}", x).replace("{y}", y);
      const facts = { href, x: x * size - left, y: y * size - top, width: size, height: size };
      for (const [name, value] of Object.entries(facts)) tile.setAttribute(name, value);
    }
  }
}
