// The planner's choices: a card for each step, and where each value lives.

// Code and comments are columns, so that each can wrap.
function drawNest(text) {
  return html("div", { class: "nest" }, text.split("\n").map((line) => {
    const [, indent, code, comment] = line.match(/^( *)(.*?)(?:  +(# .*))?$/s);
    const style = `margin-left:${indent.length}ch`;
    return [html("code", { style, class: comment ? "" : "alone" }, code), comment ? html("code", { class: "c" }, comment) : null];
  }));
}

function listFacts({ facts, registers }) {
  const rows = registers ? [...facts, ["Lanes", [drawRegisters(registers.lines), html("div", {}, registers.text)]]] : facts;
  return html("dl", {}, rows.map(([name, content]) => [html("dt", {}, name), html("dd", {}, content)]));
}

function drawStep(step) {
  if (step.block) return drawBlocking(step);
  if (step.items) return drawItems(step.items);
  return step.equation ? drawEquation(step.equation) : null;
}

function makeLegend(steps) {
  const some = (key, ...entries) => (steps.some((step) => step[key]) ? entries : []);
  const entries = [
    ...some("block", ["accent", "one block of sums"], ["operand", "what it reads"], ["block", "whole blocks"], ["edge", "edges"]),
    ...some("zeros", ["back", "zeros, which are skipped"], ["type", "ones"], ["faint", "other elements"]),
  ];
  return entries.length ? legend(...entries) : null;
}

function listAlternatives({ alternatives, alternativeCount }) {
  const rows = alternatives.map(([name, cycles, speed, isChosen]) =>
    html("tr", { class: isChosen ? "chosen" : "" },
      html("td", {}, html("code", {}, name)), html("td", {}, cycles),
      html("td", {}, html("i", { class: "bar", style: `width:${Math.round(80 * speed)}px` }), isChosen ? "chosen" : "")));
  return html("details", {},
    html("summary", {}, plural(alternativeCount, "alternative")),
    table("", ["Kernel", "Estimated cycles", "Speed"], rows),
    html("p", { class: "faint" },
      "Module.force takes these names. A name has the block's length along the vectors first."));
}

class PlanView {
  constructor(plan, select) {
    this.items = [];
    const item = (operation, element) => (this.items.push({ operation, element }), element);
    const choose = (operation) => select(operation, this);
    const steps = plan.steps.map((step) =>
      item(step.operation, html("section", { class: step.block ? "step product" : "step" },
        html("code", {}, link(step.title, step.operation, choose)),
        drawStep(step),
        html("div", {},
          step.equation ? legend(["operand", "given"], ["accent", "found"]) : null,
          step.nest ? drawNest(step.nest) : null,
          listFacts(step),
          step.block ? listAlternatives(step) : null))));
    const row = ([operation, subject, ...cells]) =>
      item(operation, html("tr", {},
        html("td", {}, html("code", {}, link(subject, operation, choose))),
        cells.map((cell) => html("td", {}, cell))));
    const section = (title, headings, rows) =>
      rows.length ? [html("h3", {}, title), table("", headings, rows.map(row))] : null;
    this.scroller = html("div", { class: "scroll" }, steps,
      section("Copies, shuffles and single elements", ["Step", "Method", "Estimate"], plan.moves),
      section("Where each value lives", ["Value", "Shape", "Home", "Bytes"], plan.values));
    this.element = html("div", { class: "figure" }, makeLegend(plan.steps), this.scroller);
  }

  mark(operation, reveal) {
    for (const item of this.items) {
      item.element.classList.toggle("marked", isSelected(item.operation, operation));
    }
    const first = this.element.querySelector(".marked");
    if (reveal && first) {
      this.scroller.scrollBy(0, first.getBoundingClientRect().y - this.scroller.getBoundingClientRect().y - 10);
    }
    return null;
  }
}
