// The page's state, and the controls that change it.

const data = await unpack(byId("data").textContent);
const state = { function: data.functions[0], tab: data.tabs[0], operation: 0, views: [] };

const COUNTS = {
  instructions: "Instructions", matrix_operations: "Matrix operations", loads: "Loads",
  stores: "Stores", spills: "Spills", stack_bytes: "Stack bytes",
};

function countsTable(variant) {
  const rows = data.tabs.filter((tab) => variant.stages[tab.key]?.counts).map((tab) => {
    const { counts } = variant.stages[tab.key];
    const cells = Object.keys(COUNTS).map((key) => counts[key]?.toLocaleString("en") ?? "–");
    return html("tr", {}, [tab.title, ...cells].map((cell) => html("td", {}, cell)));
  });
  return html("div", { class: "scroll" }, table("counts", ["Stage", ...Object.values(COUNTS)], rows));
}

function makeView(variant, stage) {
  if (state.tab.key === "counts") return { element: countsTable(variant), mark: () => null };
  if (stage.nodes) return new Graph(stage.nodes, select);
  if (stage.plan) return new PlanView(stage.plan, select);
  return stage.rows ? makeListing(stage.rows, state.tab.key === "source") : null;
}

const makeListing = (rows, isSource) =>
  new Listing(data, rows, { showDiff: byId("diff").checked, wrap: byId("wrap").checked, isSource }, select);

function makePane(className, label, stage, view) {
  if (view) state.views.push(view);
  const remarks = (stage.remarks ?? []).map(({ text, operation, kind }) =>
    html("li", { class: kind }, link(text, operation, select)));
  return html("section", { class: className },
    html("div", { class: "caption" }, html("b", {}, label), stage.note ?? ""),
    remarks.length ? html("ul", { class: "remarks" }, remarks) : null,
    view?.element ?? null);
}

function makePanes() {
  const { variants, same } = state.function;
  const { key } = state.tab;
  const shown = same.includes(key)
    ? [{ ...variants[0], label: `The same for ${variants.map(({ label }) => label).join(" and ")}` }]
    : variants;
  const panes = shown.map((variant) => {
    const stage = variant.stages[key] ?? (key === "counts" ? {} : { note: "This side has no such stage." });
    return makePane("pane", variant.label, stage, makeView(variant, stage));
  });
  const rows = variants[0].stages.source?.rows;
  byId("beside").parentNode.hidden = !rows || key === "source" || key === "counts";
  if (byId("beside").parentNode.hidden || !byId("beside").checked) return panes;
  return [makePane("pane beside", "Source", {}, makeListing(rows, true)), ...panes];
}

function showTab() {
  data.tabs.forEach((tab, index) => {
    const button = byId("tabs").children[index];
    button.setAttribute("aria-selected", tab === state.tab);
    button.tabIndex = tab === state.tab ? 0 : -1;
    button.classList.toggle("idle", state.function.variants.every((v) => v.stages[tab.key]?.idle ?? (tab.key !== "counts" && !v.stages[tab.key])));
  });
  byId("about").textContent = state.tab.about;
  state.views = [];
  byId("panes").replaceChildren(...makePanes());
  byId("code-tools").hidden = listings().length === 0;
  byId("diff").parentNode.hidden = !state.function.variants.some((variant) =>
    variant.stages[state.tab.key]?.rows?.some((row) => row[2]));
  byId("round-tools").hidden = graphs().length === 0;
  const nodes = graphs().flatMap((graph) => graph.nodes);
  byId("round").max = nodes.reduce((most, node) => Math.max(most, node.round), 0);
  byId("round").value = byId("round").max;
  showRound();
  select(state.operation);
}

const listings = () => state.views.filter((view) => view instanceof Listing && view.isSource === (state.tab.key === "source"));
const graphs = () => state.views.filter((view) => view instanceof Graph);

function showRound() {
  const round = Number(byId("round").value);
  for (const graph of graphs()) graph.showRound(round);
  const found = graphs()[0]?.nodes.filter((node) => node.shape && node.round === round) ?? [];
  byId("round-text").textContent =
    `${round} of ${byId("round").max}: ${plural(found.length, "shape")} found`;
}

const withoutTypes = (line) =>
  line.replace(/<\d+ x \w+> |\.v\d+[a-z]+\d+|tail |, !.*/g, "").trim();

function describeSelection(lineCounts) {
  const { operation } = state;
  if (!operation) {
    return [html("span", { class: "faint" }, "Select a line or a value to follow it through the stages.")];
  }
  const { stages } = state.function.variants[0];
  const nodes = stages.shapes?.nodes ?? [];
  const id = nodes.findIndex((node) => node.operation === operation);
  const textOf = (key, wanted) => {
    const rows = state.function.variants.flatMap((variant) => variant.stages[key]?.rows ?? []);
    const row = wanted && rows.find((candidate) => candidate[1] === wanted);
    return row ? data.lines[row[0]][0].trim() : "";
  };
  const source = textOf("source", data.sourceLines[operation]?.[0] ?? operation).replace(/^(\d+)\s+/, "line $1: ");
  const text = withoutTypes(textOf("ir", operation)) || source || (nodes[id]?.name ?? "");
  const lines = lineCounts.map((count) => plural(count, "line")).join(" and ");
  const reasons = graphs().length === 0 ? [] : reasonChain(nodes, id).map((at) =>
    html("li", {}, html("code", {}, nodes[at].name), ` is ${nodes[at].shape}: ${nodes[at].reason}`));
  return [
    lines ? html("b", {}, `${lines} here, from `) : "",
    html("code", {}, text.length > 110 ? `${text.slice(0, 110)} …` : text),
    source && source !== text ? html("div", {}, html("code", { class: "faint" }, source)) : "",
    reasons.length ? html("ol", {}, reasons) : "",
  ];
}

// Every view but `origin`, where the choice was made, scrolls to show it.
function select(operation, origin = null) {
  state.operation = operation;
  const counts = state.views.map((view) => view.mark(operation, view !== origin));
  const lineCounts = counts.filter((count) => count !== null);
  byId("selection").replaceChildren(...describeSelection(lineCounts));
  byId("clear").disabled = !operation;
  byId("previous").disabled = byId("next").disabled = !lineCounts.some(Boolean);
}

function setTheme(dark) {
  document.documentElement.classList.toggle("dark", dark);
  byId("theme").setAttribute("aria-pressed", dark);
}

function addTab(tab, index) {
  const open = (target) => {
    const wrapped = (target + data.tabs.length) % data.tabs.length;
    state.tab = data.tabs[wrapped];
    showTab();
    byId("tabs").children[wrapped].focus();
  };
  const onkeydown = (event) => {
    const target = { ArrowRight: index + 1, ArrowLeft: index - 1, Home: 0, End: -1 }[event.key];
    if (target === undefined) return;
    event.preventDefault();
    open(target);
  };
  const attributes = { id: `tab-${tab.key}`, role: "tab", type: "button", "aria-controls": "panes" };
  byId("tabs").append(html("button", { ...attributes, onclick: () => open(index), onkeydown }, tab.title));
}

data.tabs.forEach(addTab);
byId("function").append(...data.functions.map(({ name }) => html("option", {}, `@${name}`)));
byId("function").onchange = (event) => {
  Object.assign(state, { function: data.functions[event.target.selectedIndex], operation: 0 });
  showTab();
};
for (const id of ["diff", "wrap", "beside"]) byId(id).onchange = showTab;
// Two sides leave no room for long lines, or for a third pane.
const isComparison = state.function.variants.length > 1;
byId("wrap").checked = isComparison || "source" in state.function.variants[0].stages;
byId("beside").checked = !isComparison;
byId("round").oninput = showRound;
byId("find").onkeydown = ({ key, target }) => {
  if (key !== "Enter" || !target.value) return;
  const found = listings().map((listing) => listing.find(target.value));
  byId("about").textContent = found.some(Boolean) ? state.tab.about : `“${target.value}” is not in this stage.`;
};
byId("previous").onclick = () => listings().forEach((listing) => listing.step(-1));
byId("next").onclick = () => listings().forEach((listing) => listing.step(1));
byId("clear").onclick = () => select(0);
byId("theme").onclick = () => setTheme(!document.documentElement.classList.contains("dark"));
document.addEventListener("keydown", ({ key }) => key === "Escape" && select(0));

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
prefersDark.onchange = () => setTheme(prefersDark.matches);
setTheme(prefersDark.matches);
showTab();
document.body.dataset.ready = "";
