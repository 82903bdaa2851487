// Names come from users' files, so they only ever enter the page as text nodes.
const PAGE_SIZE = 24;
const byId = (id) => document.getElementById(id);
const rows = JSON.parse(byId("rows").textContent);
let page = 0;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

function scoreList(title, scores) {
  const bars = (scores ?? []).map(([name, probability]) => {
    const share = `${(100 * probability).toFixed(1)}%`;
    const bar = element("div", { className: "score" }, element("span", {}, name), element("span", {}, share));
    bar.style.setProperty("--share", share);
    return bar;
  });
  return bars.length && element("div", {}, element("small", {}, title), ...bars);
}

function strip(row) {
  const views = ["benign", "changed", "difference"].filter((view) => row.pictures[view]);
  const images = views.map((view) => element("img", { src: row.pictures[view], alt: view }));
  return element("button", { className: "strip", onclick: () => openViewer(row) }, ...images);
}

function card(row) {
  const heading = row.label && (row.label === row.predicted ? row.label : `${row.label} → ${row.predicted ?? "?"}`);
  const facts = [
    row.loss && `loss ${row.loss.toLocaleString("en", { maximumSignificantDigits: 3 })}`,
    row.pixels && `${row.pixels.toLocaleString("en")} px`,
    row.status === "fooled" && `${row.queries.toLocaleString("en")} queries`,
    row.target && `target ${row.target}`,
    row.pictures?.factor && `difference × ${row.pictures.factor}`,
    row.pictures?.cropped && "cropped",
    !row.pictures && row.status !== "error" && "pictures are in the run's folder",
  ];
  return element(
    "article",
    { className: "card" },
    row.pictures && strip(row),
    heading && element("h3", { className: "name" }, heading),
    row.note && element("p", {}, row.note),
    element("p", {}, element("small", {}, facts.filter(Boolean).join(" · "))),
    element("p", {}, element("small", { className: "source" }, row.source)),
    element("div", { className: "scores" }, scoreList("Before", row.before), scoreList("After", row.after)),
  );
}

function chosenRows() {
  const [status, text, sort] = [byId("status").value, byId("find").value.toLowerCase(), byId("sort").value];
  const [key, sign] = [sort.replace("-", ""), sort.startsWith("-") ? -1 : 1];
  const mentions = (row) => [row.source, row.label, row.predicted].some((name) => name?.toLowerCase().includes(text));
  const lacks = (row) => row[key] === undefined;
  return rows
    .filter((row) => (!status || row.status === status) && mentions(row))
    .sort((a, b) => lacks(a) - lacks(b) || sign * ((a[key] > b[key]) - (a[key] < b[key])));
}

function show(wanted) {
  const chosen = chosenRows();
  const [first, end] = [wanted * PAGE_SIZE, Math.min((wanted + 1) * PAGE_SIZE, chosen.length)];
  page = wanted;
  byId("gallery").replaceChildren(...chosen.slice(first, end).map(card));
  byId("position").textContent = chosen.length ? `${first + 1}–${end} of ${chosen.length.toLocaleString("en")}` : "none";
  byId("previous").disabled = page === 0;
  byId("next").disabled = end === chosen.length;
}

const viewer = byId("viewer");
const viewButtons = viewer.querySelectorAll("[data-view]");
let flickering;

function openViewer(row) {
  const display = (view) => {
    viewer.querySelector("img").src = row.pictures[view];
    const titles = { benign: "Original", changed: "Result", difference: `Difference × ${row.pictures.factor}` };
    byId("showing").textContent = `${titles[view]}: ${row.source}`;
  };
  const choose = (view) => {
    clearInterval(flickering);
    viewButtons.forEach((button) => button.setAttribute("aria-pressed", button.dataset.view === view));
    let turn = 0;
    if (view === "flicker") flickering = setInterval(() => display(turn++ % 2 ? "changed" : "benign"), 450);
    display(view === "flicker" ? "changed" : view);
  };
  for (const button of viewButtons) {
    button.disabled = !row.pictures.changed;
    button.onclick = () => choose(button.dataset.view);
  }
  choose(row.pictures.changed ? "changed" : "benign");
  viewer.showModal();
}

viewer.onclose = () => clearInterval(flickering);
byId("zoom").oninput = (event) => {
  const viewport = byId("viewport");
  const centre = (scroll, client, whole) => (scroll + client / 2) / whole;
  const x = centre(viewport.scrollLeft, viewport.clientWidth, viewport.scrollWidth);
  const y = centre(viewport.scrollTop, viewport.clientHeight, viewport.scrollHeight);
  viewport.style.setProperty("--zoom", event.target.value);
  viewport.scrollTo(x * viewport.scrollWidth - viewport.clientWidth / 2, y * viewport.scrollHeight - viewport.clientHeight / 2);
};
for (const id of ["sort", "status", "find"]) byId(id).oninput = () => show(0);
byId("previous").onclick = () => show(page - 1);
byId("next").onclick = () => show(page + 1);
show(0);
