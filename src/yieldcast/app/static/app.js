// The server draws every page. This keeps parts of one fresh, and says when it is waiting.
import { enableMap } from "./map.js";
import { enableUploads } from "./uploads.js";

const POLL_MS = 600;
const TYPING_MS = 200;

/** Replace the elements with these ids by their namesakes at `address`, keeping the focus. */
async function refresh(address, ids, isStale = () => false) {
  const reply = await fetch(address);
  const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
  if (isStale()) return;
  if (!fresh.getElementById(ids[0])) return location.reload(); // Another tab began a new run.
  const focused = document.activeElement?.id;
  for (const id of ids) {
    const [old, now] = [document.getElementById(id), fresh.getElementById(id)];
    if (now?.dataset.go) return location.assign(now.dataset.go);
    if (old && now && !old.isEqualNode(now)) old.replaceWith(now);
  }
  document.getElementById(focused)?.focus({ preventScroll: true });
}

async function poll() {
  const part = document.querySelector("[data-poll]");
  if (!part) return;
  try {
    await refresh(part.dataset.poll, [part.id, "movement"]);
    setTimeout(poll, POLL_MS);
  } catch {
    part.outerHTML = `<p class="problem" role="alert">The app has stopped. Start it again with
      <code>yieldcast serve</code>: finished work is kept.</p>`;
  }
}

let tablesAsked = 0;
function showTable(query) {
  const mine = ++tablesAsked;
  history.replaceState(null, "", `/fields${query}`);
  return refresh(`/fields/table${query}`, ["table"], () => mine !== tablesAsked);
}

function enableSearch(input) {
  let timer;
  input.addEventListener("input", () => {
    const query = new URLSearchParams(location.search);
    query.set("find", input.value);
    query.delete("page");
    clearTimeout(timer);
    timer = setTimeout(() => showTable(`?${query}`), TYPING_MS);
  });
}

/** Pointing at a field in the table or on the map lights it in both. */
function light(event) {
  const row = event.target.closest?.("[data-row]")?.dataset.row;
  document.querySelectorAll(".lit").forEach((part) => part.classList.remove("lit"));
  if (row) document.querySelectorAll(`[data-row="${row}"]`).forEach((part) => part.classList.add("lit"));
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href]");
  if (event.target.closest("[data-back]")) history.back();
  if (!link || event.ctrlKey || event.metaKey || event.defaultPrevented) return;
  if (link.matches("[data-table]")) {
    event.preventDefault();
    showTable(link.search);
  } else if (link.matches(".dates a, .bar-top a, [href^='/field/']:not([download])")) {
    document.body.classList.add("busy");
  }
});
document.addEventListener("submit", (event) => {
  if (!event.target.matches("[data-download]")) document.body.classList.add("busy");
});
document.querySelector(".viewing")?.addEventListener("change", ({ target }) => {
  const query = new URLSearchParams(location.search);
  query.set(target.name, target.value);
  if (target.name === "farm") ["page", "field"].forEach((name) => query.delete(name));
  sessionStorage.focus = target.id;
  document.body.classList.add("busy");
  location.search = query;
});
document.addEventListener("pointerover", light);
document.addEventListener("focusin", light);
addEventListener("pageshow", () => document.body.classList.remove("busy"));

// A control that reloads the page gets the focus back, so that arrow keys can go on through it.
document.getElementById(sessionStorage.focus)?.focus();
sessionStorage.removeItem("focus");
document.querySelectorAll("[data-find] [type=search]").forEach(enableSearch);
document.querySelectorAll("[data-map]").forEach(enableMap);
document.querySelectorAll("[data-drop]").forEach(enableUploads);
setTimeout(poll, POLL_MS);
