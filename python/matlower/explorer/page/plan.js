// The planner's choices: a picture of each product's blocking, and where each value lives.

const PICTURE = { width: 250, height: 150, margin: 20, gap: 8, finestGrid: 3 };

// C = A B as it is worked by hand: A on the left of C, and B above it.
function drawBlocking({ m, k, n, block, tile, packs_lhs, packs_rhs, names, zeros }) {
  const { margin, gap } = PICTURE;
  const scale = Math.min(PICTURE.width / (k + n), PICTURE.height / (k + m), 16);
  const [height, width, depth] = [m, n, k].map((size) => Math.max(size * scale, 10));
  const [rowStep, colStep] = [height / m, width / n];
  const [rows, cols] = [Math.min(block[0], m), Math.min(block[1], n)];
  const left = margin + depth + gap;
  const top = margin + depth + gap;
  const box = (className, x, y, w, h) => svg("rect", { class: className, x, y, width: w, height: h });
  const label = (x, y, text) => svg("text", { x, y, class: "faint" }, text);
  let grid = "";
  if (Math.min(rows * rowStep, cols * colStep) >= PICTURE.finestGrid) {
    for (let r = rows; r < m; r += rows) grid += `M${left} ${top + r * rowStep}h${width}`;
    for (let c = cols; c < n; c += cols) grid += `M${left + c * colStep} ${top}v${height}`;
  }
  // The tiles of the first block.
  const [across, down] = [top + tile?.[0] * rowStep, left + tile?.[1] * colStep];
  const seams = tile ? `M${left} ${across}h${cols * colStep}M${down} ${top}v${rows * rowStep}` : "";
  // An operand's zeros are left blank, and its other elements are filled in.
  const [x0, y0, across0, down0] = zeros?.operand === "lhs"
    ? [margin, top, depth / k, rowStep] : [left, margin, colStep, depth / k];
  const cells = (kind) => (zeros?.rows ?? []).flatMap((row, r) => [...row].map((cell, c) =>
    (cell === kind ? `M${x0 + c * across0} ${y0 + r * down0}h${across0}v${down0}h${-across0}z` : ""))).join("");
  const [lhs, rhs, result] = names.map((name) => (name.length > 14 ? `${name.slice(0, 13)}…` : name));
  const packed = (isPacked) => (isPacked ? ", packed" : "");
  const extent = [Math.max(left + width + 20, left + 60) + 8 * Math.max(result.length, rhs.length, 6), top + height + 22];
  return svg("svg", {
    width: extent[0], height: extent[1], viewBox: `0 0 ${extent.join(" ")}`, role: "img",
    "aria-label": `A ${m} by ${n} result in blocks of ${rows} by ${cols}`,
  },
    box("operand", margin, top, depth, height), box("strip", margin, top, depth, rows * rowStep),
    box("operand", left, margin, width, depth), box("strip", left, margin, cols * colStep, depth),
    zeros ? [["0", "zero"], ["1", "one"], ["x", "nonzero"]].map(([kind, name]) =>
      svg("path", { class: name, d: cells(kind) })) : null,
    box("edge", left, top, width, height),
    box("whole", left, top, (n - (n % cols)) * colStep, (m - (m % rows)) * rowStep),
    box("first", left, top, cols * colStep, rows * rowStep),
    svg("path", { class: "grid", d: grid }), svg("path", { class: "seam", d: seams }),
    box("outline", margin, top, depth, height), box("outline", left, margin, width, depth),
    box("outline", left, top, width, height),
    label(margin, top + height + 16, `${lhs} ${m}×${k}${packed(packs_lhs)}`),
    label(left, margin - 7, `${rhs} ${k}×${n}${packed(packs_rhs)}`),
    label(left + width + 6, top + 12, result), label(left + width + 6, top + 26, `${m}×${n}`));
}

function drawNest(text) {
  return html("pre", { class: "nest" }, text.split("\n").map((line) => {
    const [, code, comment] = line.match(/^(.*?)(  # .*)?$/s);
    return [code, html("span", { class: "c" }, comment ?? ""), "\n"];
  }));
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
    const products = plan.steps.filter((step) => step.block);
    const key = legend(
      ["accent", "one block of sums"], ["operand", "what it reads"], ["block", "whole blocks"], ["edge", "edges"],
      ...(products.some((product) => product.zeros)
        ? [["back", "zeros, which are skipped"], ["type", "ones"], ["faint", "other elements"]] : []));
    const steps = plan.steps.map((step) =>
      item(step.operation, html("section", { class: step.block ? "step product" : "step" },
        html("code", {}, link(step.title, step.operation, choose)),
        step.block ? drawBlocking(step) : null,
        html("div", {},
          drawNest(step.nest),
          html("dl", {}, step.facts.map(([name, text]) => [html("dt", {}, name), html("dd", {}, text)])),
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
    this.element = html("div", { class: "figure" }, products.length ? key : null, this.scroller);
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
