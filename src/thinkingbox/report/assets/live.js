// Under `tb view`: asks for the page again, and takes over what has changed.

const POLL_MILLISECONDS = 1000;

// A document that comes this way runs no script.
const fetchPage = (query) =>
  new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("GET", `?${new URLSearchParams(query)}`);
    request.responseType = "document";
    request.onload = () => (request.status < 300 ? resolve(request.status === 200 ? request.response : null) : reject());
    request.onerror = reject;
    request.send();
  });

function replacePart(part, fresh) {
  const controls = (node) => [...node.querySelectorAll("button, summary")];
  const focused = controls(part).indexOf(document.activeElement);
  const isOpen = part.querySelector("details")?.open;
  const scrolled = part.querySelector(".causes")?.scrollTop;
  fill(part, [...fresh.childNodes]);
  if (isOpen) part.querySelector("details")?.setAttribute("open", "");
  part.querySelector(".causes")?.scrollTo(0, scrolled);
  controls(part)[focused]?.focus({ preventScroll: true });
}

function takeOver(page) {
  const fresh = JSON.parse(page.getElementById("index").textContent);
  const session = (version) => version.split(".")[0];
  if (session(fresh.live) !== session(index.live)) return location.reload();
  for (const chunk of page.querySelectorAll(".chunk")) document.body.append(Object.assign(el("div", "chunk", chunk.textContent), { hidden: true }));
  const parts = page.querySelectorAll("[data-part]");
  document.querySelectorAll("[data-part]").forEach((part, n) => replacePart(part, parts[n]));
  Object.assign(index, fresh);
  refresh();
}

async function follow() {
  await parsed;
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
    if (document.hidden) continue;
    const page = await fetchPage({ version: index.live, chunks: chunkNodes.length }).catch(() => false);
    $("offline").hidden = page !== false;
    if (page) takeOver(page);
  }
}

if (index.live) follow();
