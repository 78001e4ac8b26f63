// What the page holds beside its markup. Each is unpacked when it is first needed, so the page's size hardly slows it.

async function bytesOf(id) {
  const packed = atob(document.getElementById(id).textContent);
  const bytes = new Uint8Array(packed.length);
  for (let at = 0; at < packed.length; at++) bytes[at] = packed.charCodeAt(at);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).arrayBuffer();
}

const parsed = new Map();

// The JSON with this id, or undefined if the page had no room for it.
async function jsonOf(id) {
  const holder = document.getElementById(id);
  if (holder && !parsed.has(id)) {
    const words = holder.type === "application/json" ? holder.textContent : new TextDecoder().decode(await bytesOf(id));
    parsed.set(id, JSON.parse(words));
  }
  return parsed.get(id);
}

async function attachedText(id, whole) {
  const found = await jsonOf(id);
  if (!found) return noRoom(whole);
  return found.unavailable ? note(`It cannot be shown: ${found.unavailable}.`) : block(found.text, whole);
}

const hasBytes = (id) => document.getElementById(id)?.type === "application/gzip";

// In an img element even an SVG runs no script and fetches nothing.
async function picture(file) {
  const type = /\.svg$/i.test(file.path) ? "image/svg+xml" : "image/png"; // browsers tell the other kinds by their bytes
  const reader = new FileReader();
  reader.readAsDataURL(new Blob([await bytesOf(file.file)], { type }));
  await new Promise((done) => reader.addEventListener("load", done));
  const image = el("img");
  image.addEventListener("error", () => image.replaceWith(note("It is not a picture that can be shown.")));
  return Object.assign(image, { alt: file.path, src: reader.result });
}

function saveButton(file) {
  const button = Object.assign(el("button", "save", "Save"), { type: "button", ariaLabel: `Save ${file.path}` });
  button.addEventListener("click", async () => {
    const href = URL.createObjectURL(new Blob([await bytesOf(file.file)], { type: "application/octet-stream" }));
    Object.assign(el("a"), { href, download: file.path.split("/").pop() }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  });
  return button;
}
