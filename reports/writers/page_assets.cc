#include "reports/writers/page_assets.h"

namespace racegate::reports {

const std::string_view kPageStyle = R"css(
:root { color-scheme: light dark; --line: #8884; --dim: #656d7a; --card: #8881; --red: #d1242f;
  --green: #1a7f37; --amber: #9a6700; --link: #0969da; --later: #3b82f6; --earlier: #f0a830; }
@media (prefers-color-scheme: dark) {
  :root { --dim: #9ca3af; --red: #f85149; --green: #3fb950; --amber: #d29922; --link: #6cb6ff; }
}
[hidden] { display: none !important; }
body { font: 14px/1.45 system-ui, sans-serif; max-width: 1200px; margin: 0 auto; padding: 20px;
  overflow-wrap: anywhere; }
h1 { font-size: 20px; margin: 0 0 6px; } h2 { font-size: 17px; margin: 24px 0 4px; }
h3 { font-size: 14px; margin: 0 0 6px; }
h1.pass span { color: var(--green); } h1.fail span { color: var(--red); }
h1.no-verdict span, .warning { color: var(--amber); } .dim, .library { color: var(--dim); }
a { color: var(--link); } p { margin: 6px 0; }
ul { margin: 4px 0; padding-left: 20px; } ul.summary { list-style: none; padding: 0; }
code, pre, ol { font: 12px/1.5 ui-monospace, monospace; }
code, pre { white-space: pre-wrap; }
ol { list-style: none; margin: 0; padding: 0; }
pre { margin: 2px 0 4px; padding: 3px 8px; background: var(--card); }
form { display: flex; flex-wrap: wrap; gap: 8px 14px; align-items: center; margin: 14px 0; }
select, input, button { font: inherit; } select { max-width: 220px; }
input { flex: 1 1 180px; max-width: 320px; } output { flex-basis: 100%; }
button, summary { cursor: pointer; }
.finding { border: 1px solid var(--line); border-radius: 6px; margin: 10px 0; padding: 10px 14px; }
.finding, section { scroll-margin: 10px; }
.marked { outline: 2px solid var(--link); outline-offset: 1px; }
a.link { padding: 0 6px; text-decoration: none; }
.badge { border-radius: 10px; padding: 1px 9px; color: #fff; background: #6b7280; font-size: 12px;
  white-space: nowrap; }
.badge.failing { background: #d1242f; } .badge.no-verdict { background: #9a6700; }
.stacks { display: grid; grid-template-columns: 1fr 1fr; gap: 12px; margin: 10px 0; }
section { border-left: 3px solid var(--line); padding-left: 10px; min-width: 0; }
.race > section:nth-child(1) { border-color: var(--later); }
.race > section:nth-child(2) { border-color: var(--earlier); }
dl { display: grid; grid-template-columns: max-content minmax(0, 1fr); gap: 3px 12px;
  align-items: baseline; margin: 8px 0 0; }
dt { color: var(--dim); } dd { margin: 0; } code[tabindex] { user-select: all; }
button.copy { font-size: 12px; margin-left: 8px; user-select: none; }

figure { margin: 10px 0; max-width: 900px; font-size: 12px; }
.memory-map { display: grid; grid-template-columns: fit-content(30%) minmax(0, 1fr); gap: 2px 6px;
  color: var(--dim); }
.memory-map > * { grid-column: 2; }
.memory-map > div { display: flex; justify-content: space-between; gap: 0 12px; }
.memory-map > .rows { grid-column: 1; flex-direction: column; text-align: right; }
.memory-map svg { width: 100%; min-height: 100%; }
figcaption { display: flex; flex-wrap: wrap; gap: 2px 18px; margin-top: 4px; }
figcaption i { display: inline-block; width: 11px; height: 11px; margin-right: 5px; }
.memory { --paint: #8882; } .padding { --paint: #8886; } .overlap { --paint: var(--red); }
.later { --paint: var(--later); opacity: .75; } .earlier { --paint: var(--earlier); opacity: .75; }
.memory-map rect { fill: var(--paint); } figcaption i { background: var(--paint); }
rect.overlap { stroke: var(--red); stroke-width: .6px; vector-effect: non-scaling-stroke; }

figure.cycle { max-height: 440px; overflow-y: auto; }
.cycle ol { position: relative; padding: 0 0 14px 30px; font: 13px/1.4 system-ui, sans-serif; }
.cycle ol::before { content: ""; position: absolute; inset: 13px auto 0 4px; width: 40px;
  border: 2px solid var(--red); border-right: 0; border-radius: 8px 0 0 8px; }
.node { position: relative; display: inline-block; padding: 3px 10px; font-weight: 600;
  border: 2px solid var(--later); border-radius: 6px; background: Canvas; }
.edge { position: relative; display: block; margin-left: 14px; padding: 5px 0 7px 12px;
  border-left: 2px solid var(--red); }
.edge::after, .cycle li:first-child::before { content: ""; position: absolute;
  border: 6px solid transparent; }
.edge::after { left: -7px; bottom: -7px; border-top: 9px solid var(--red); }
.cycle li:first-child::before { left: 21px; top: 8px; border-left: 9px solid var(--red); }
.cycle li:last-child .edge { margin-bottom: -14px; padding-bottom: 12px; }
.cycle li:last-child .edge::after { display: none; }

figure.lanes { max-width: none; overflow-x: auto; }
figure.lanes table { width: auto; margin: 0; }
figure.lanes th, figure.lanes td { text-align: center; border: 0; white-space: normal; }
figure.lanes th { white-space: nowrap; }
figure.lanes td { width: 190px; min-width: 120px;
  background: linear-gradient(var(--line), var(--line)) center / 2px 100% no-repeat; }
.lanes td div { padding: 3px 8px; border: 2px solid var(--red); border-radius: 6px;
  background: Canvas; }
.lanes td div.other { border-color: var(--later); }

table { border-collapse: collapse; width: 100%; margin: 8px 0 16px; }
th, td { padding: 4px 8px; border-bottom: 1px solid var(--line); text-align: right;
  vertical-align: top; }
th:first-child, td:first-child { text-align: left; padding-left: 0; width: 100%; }
td + td, th + th { white-space: nowrap; }
meter { width: 70px; margin-left: 8px; }
@media (max-width: 700px) {
  body { padding: 10px; } .finding { padding: 8px; } meter { display: none; }
  .stacks, dl { grid-template-columns: minmax(0, 1fr); }
}
)css";

// The address is the only state: "#TARGET&kind=race&text=pool", of which any part may be absent. So
// a link, a reload and Back all show what the address says. A filter's choices come from the
// entries' attributes, which hold one value on each line.
const std::string_view kPageScript = R"js(
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const entries = all(".finding");
const texts = new Map(entries.map(entry => [entry, entry.textContent.toLowerCase()]));
const menus = all("select");
const filters = all("select, input");
const form = document.querySelector("form");
const values = (entry, menu) => entry.dataset[menu.name].split("\n").filter(Boolean);

function readAddress() {
  const state = new URLSearchParams(location.hash.slice(1));
  return { state, target: [...state].find(([, value]) => !value)?.[0] ?? "" };
}

function addressOf(target) {
  const state = new URLSearchParams(filters.filter(f => f.value).map(f => [f.name, f.value]));
  return "#" + [target, String(state)].filter(Boolean).join("&");
}

// A fingerprint may be cut short.
function find(target) {
  const id = target.toLowerCase();
  return document.getElementById(id) ?? entries.find(entry => id && entry.id.startsWith(id));
}

function count() {
  return all("data", form).map(group => {
    const shown = entries.filter(e => !e.hidden && e.dataset.group == group.dataset.group).length;
    return (shown == group.value ? "" : `${shown} of `) + group.textContent;
  }).join(", ");
}

function filter(kept) {
  const words = form.elements.text.value.toLowerCase().split(/\s+/);
  for (const entry of entries) {
    entry.hidden = !entry.contains(kept ?? null) &&
      (menus.some(menu => menu.value && !values(entry, menu).includes(menu.value)) ||
       !words.every(word => texts.get(entry).includes(word)));
  }
  form.elements.clear.disabled = filters.every(f => !f.value);
  form.querySelector("output").textContent = count();
}

function obeyAddress() {
  const { state, target } = readAddress();
  for (const each of filters) {
    const value = state.get(each.name) ?? "";
    if (each.options && ![...each.options].some(option => option.value == value)) {
      each.add(new Option(value, value));
    }
    each.value = value;
    if (each.options) each.parentElement.hidden = each.options.length < 3 && !value;
  }
  const found = find(target);
  if (form) filter(found);
  for (const old of all(".marked")) old.classList.remove("marked");
  const missing = document.querySelector(".missing");
  missing.hidden = !target || Boolean(found);
  missing.textContent = missing.hidden ? "" : `This page has no finding ${target}.`;
  const entry = found?.closest(".finding");
  if (entry) {
    entry.open = true;
    found.classList.add("marked");
    (found == entry ? entry.firstElementChild : found).focus({ preventScroll: true });
  }
  if (target) (found ?? missing).scrollIntoView();
}

function go(address, replaces) {
  if (address != (location.hash || "#")) {
    history[replaces ? "replaceState" : "pushState"](null, "", address);
  }
  obeyAddress();
}

for (const menu of menus) {
  const choices = new Set(entries.flatMap(entry => values(entry, menu)));
  for (const choice of [...choices].sort()) menu.add(new Option(choice, choice));
  menu.addEventListener("change", () => go(addressOf("")));
}
if (form) {
  const { text, clear, collapse, expand } = form.elements;
  form.hidden = false;
  form.addEventListener("submit", event => event.preventDefault());
  // Back undoes a whole search, not one letter of it.
  text.addEventListener("input", () => go(addressOf(""), readAddress().state.has("text")));
  clear.addEventListener("click", () => go("#"));
  collapse.addEventListener("click", () => entries.forEach(entry => entry.open = false));
  expand.addEventListener("click", () => entries.forEach(entry => entry.open ||= !entry.hidden));
}
for (const link of all("a[href^='#']")) {
  link.addEventListener("click", event => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(addressOf(link.hash.slice(1)));
  });
}
for (const code of all("code[tabindex]")) {
  const button = document.createElement("button");
  Object.assign(button, { className: "copy", textContent: "copy", ariaLive: "polite" });
  code.after(button);
  code.addEventListener("focus", () => getSelection().selectAllChildren(code));
  // navigator.clipboard is absent from a page that is served without TLS.
  button.addEventListener("click", () => {
    getSelection().selectAllChildren(code);
    button.textContent = document.execCommand("copy") ? "copied" : "selected";
    setTimeout(() => button.textContent = "copy", 2000);
  });
}
addEventListener("hashchange", obeyAddress);
addEventListener("pageshow", obeyAddress);
obeyAddress();
)js";

}  // namespace racegate::reports
