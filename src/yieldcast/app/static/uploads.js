// Sends dropped or chosen files one by one, each under its path within its folder.

const NAME_TAKEN = 409;

export function enableUploads(zone) {
  for (const input of zone.querySelectorAll("[type=file]")) {
    input.addEventListener("change", () => {
      const files = [...input.files].map((file) => [file.webkitRelativePath || file.name, file]);
      input.value = "";
      sendAll(zone, files);
    });
  }
  // The whole page takes a drop, or a near miss would make the browser open the file.
  document.addEventListener("dragover", (event) => {
    event.preventDefault();
    zone.classList.add("over");
  });
  document.addEventListener("dragleave", () => zone.classList.remove("over"));
  document.addEventListener("drop", async (event) => {
    event.preventDefault();
    zone.classList.remove("over");
    const dropped = [...event.dataTransfer.items].filter((item) => item.kind === "file");
    const found = dropped.map((item) => {
      const entry = item.webkitGetAsEntry();
      return entry ? filesUnder(entry) : [[item.getAsFile().name, item.getAsFile()]];
    });
    sendAll(zone, (await Promise.all(found)).flat());
  });
  if (sessionStorage.refused) say(zone, sessionStorage.refused, "problem");
  sessionStorage.removeItem("refused");
}

async function filesUnder(entry) {
  if (entry.isFile) return [[entry.fullPath.slice(1), await new Promise((ok, no) => entry.file(ok, no))]];
  const [reader, files] = [entry.createReader(), []];
  for (;;) {
    const batch = await new Promise((ok, no) => reader.readEntries(ok, no));
    if (!batch.length) return files;
    for (const child of batch) files.push(...(await filesUnder(child)));
  }
}

async function sendAll(zone, chosen) {
  const files = chosen.filter(([name]) => !/(^|\/)(\.|__MACOSX)/.test(name));
  const [bar, refused, asked] = [zone.querySelector("progress"), [], {}];
  Object.assign(bar, { hidden: false, max: files.length || 1 });
  for (const [done, [name, file]] of files.entries()) {
    bar.value = done;
    say(zone, `Copying ${name} (${done + 1} of ${files.length})`);
    const problem = await send(name, file, Number(zone.dataset.limit), asked);
    if (problem) refused.push(problem);
  }
  bar.removeAttribute("value");
  say(zone, "Reading the files…");
  const more = refused.length > 3 ? ` And ${refused.length - 3} more.` : "";
  sessionStorage.refused = refused.slice(0, 3).join(" ") + more;
  location.assign("/files");
}

/** Gives the reason if the file was not kept. `asked` remembers the user's word on replacing. */
async function send(name, file, limit, asked) {
  if (file.size > limit) return `${name} is over the limit of ${limit / 1e9} GB.`;
  const address = `/files/upload?${new URLSearchParams({ name })}`;
  const put = (ending) => fetch(address + ending, { method: "PUT", body: file });
  try {
    let reply = await put(asked.replace ? "&replace" : "");
    if (reply.status === NAME_TAKEN) {
      asked.replace ??= confirm(`Replace the project's ${name}, and any others of the same name?`);
      if (asked.replace) reply = await put("&replace");
    }
    return reply.ok ? "" : await reply.text();
  } catch {
    return `${name} could not be copied.`;
  }
}

function say(zone, words, kind = "") {
  Object.assign(zone.querySelector("[role=status]"), { textContent: words, className: kind });
}
