const BLANK_MS = 300; // between pairs, so that a change does not show as a flicker
const REST_EVERY = 60;
const byId = (id) => document.getElementById(id);
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const clicked = (id) => new Promise((resolve) => byId(id).addEventListener("click", resolve, { once: true }));
let takeScore = null; // set only while a pair is on screen

function show(section) {
  for (const each of document.querySelectorAll("section")) each.hidden = each.id !== section;
}

// Every request is safe to repeat, so an outage only makes the participant wait.
async function post(path, body = {}) {
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  for (;;) {
    const response = await fetch(path, { ...request, signal: AbortSignal.timeout(15000) }).catch(() => null);
    const answer = response?.ok ? await response.json().catch(() => undefined) : response?.status < 500 ? null : undefined;
    byId("notice").textContent = answer === undefined ? "Waiting for the server. Please keep this page open." : "";
    if (answer !== undefined) return answer;
    await sleep(1000);
  }
}

async function load(position) {
  const decoded = ["left", "right"].map((side) => {
    byId(side).src = `/trial/${position}/${side}.png?${Date.now()}`;
    return byId(side).decode();
  });
  const [, ...outcomes] = await Promise.allSettled([sleep(BLANK_MS), ...decoded]);
  return outcomes.every((outcome) => outcome.status === "fulfilled");
}

async function trial({ position, total, practice, seconds }) {
  const [count, all] = [position - practice + 1, total - practice];
  byId("progress").textContent = count < 1 ? `Practice ${position + 1} of ${practice}` : `Pair ${count} of ${all}`;
  show("trial");
  if (!(await load(position))) return post("/api/resume");

  // The clock starts with the frame that paints both pictures.
  await new Promise(requestAnimationFrame);
  byId("pair").classList.add("showing");
  const started = performance.now();
  const clock = byId("clock").animate({ transform: ["scaleX(1)", "scaleX(0)"] }, 1000 * seconds);
  post("/api/shown", { position });
  const score = await Promise.race([new Promise((resolve) => (takeScore = resolve)), sleep(1000 * seconds).then(() => null)]);
  const milliseconds = Math.round(performance.now() - started);
  takeScore = null;
  clock.cancel();
  byId("pair").classList.remove("showing");
  const next = await post("/api/answer", { position, score, milliseconds });
  return next && { ...next, timedOut: score === null };
}

async function rest(title) {
  byId("rest-title").textContent = title;
  show("rest");
  byId("go-on").focus();
  await clicked("go-on");
}

async function sitting() {
  let state = await post("/api/resume");
  if (!state) {
    show("welcome");
    await clicked("begin");
    state = await post("/api/consent", { agreed: true });
  } else if (state.position < state.total) {
    await rest("Welcome back");
  }
  while (state && state.position < state.total) {
    state = await trial(state);
    if (!state || state.position === state.total) break;
    const done = state.position - state.practice;
    // Pausing after a time-out keeps an empty chair from using up the sitting.
    if (done === 0) await rest("The practice is over");
    else if (state.timedOut) await rest("Time ran out for that pair");
    else if (done % REST_EVERY === 0) await rest("Take a short rest");
  }
  if (!state) return location.reload();
  show("end");
  await clicked("leave");
  await post("/api/leave");
  location.reload();
}

for (let score = 0; score <= 10; score++) {
  const button = Object.assign(document.createElement("button"), { textContent: score, onclick: () => takeScore?.(score) });
  byId("scale").append(button);
}
addEventListener("keydown", (event) => {
  const score = "0123456789x".indexOf(event.key.toLowerCase());
  if (score >= 0 && event.key.length === 1 && !event.repeat && !event.ctrlKey && !event.metaKey) takeScore?.(score);
});
byId("agreed").onchange = (event) => (byId("begin").disabled = !event.target.checked);
sitting();
