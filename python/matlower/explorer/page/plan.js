// The planner's choices: a picture of each product's blocking, and where each value lives.

const PICTURE = { width: 250, height: 150, margin: 20, gap: 8, finestGrid: 3 };

// C = A B as it is worked by hand: A on the left of C, and B above it.
function drawBlocking({ m, k, n, block, tile, packs_lhs, packs_rhs }) {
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
  const packed = (isPacked) => (isPacked ? ", packed" : "");
  const extent = [PICTURE.width + 110, top + height + 22];
  return svg("svg", {
    width: extent[0], height: extent[1], viewBox: `0 0 ${extent.join(" ")}`, role: "img",
    "aria-label": `A ${m} by ${n} result in blocks of ${rows} by ${cols}`,
  },
    box("operand", margin, top, depth, height), box("strip", margin, top, depth, rows * rowStep),
    box("operand", left, margin, width, depth), box("strip", left, margin, cols * colStep, depth),
    box("edge", left, top, width, height),
    box("whole", left, top, (n - (n % cols)) * colStep, (m - (m % rows)) * rowStep),
    box("first", left, top, cols * colStep, rows * rowStep),
    svg("path", { class: "grid", d: grid }), svg("path", { class: "seam", d: seams }),
    box("outline", margin, top, depth, height), box("outline", left, margin, width, depth),
    box("outline", left, top, width, height),
    label(margin, top + height + 16, `A ${m}×${k}${packed(packs_lhs)}`),
    label(left, margin - 7, `B ${k}×${n}${packed(packs_rhs)}`),
    label(left + width + 6, top + 12, `C ${m}×${n}`));
}

class PlanView {
  constructor(plan, select) {
    this.items = [];
    const item = (operation, element) => (this.items.push({ operation, element }), element);
    const choose = (operation) => select(operation, this);
    const key = [
      ["accent", "one block of accumulators"], ["operand", "what it reads"],
      ["block", "whole blocks"], ["edge", "edges"],
    ].map(([colour, text]) => html("span", {}, html("i", { style: `background:var(--${colour})` }), text));
    const products = plan.products.map((product) =>
      item(product.operation, html("section", { class: "product" },
        drawBlocking(product),
        html("div", {},
          html("code", {}, link(product.title, product.operation, choose)),
          html("dl", {}, product.facts.map(([name, text]) => [html("dt", {}, name), html("dd", {}, text)]))))));
    const row = ([operation, subject, ...cells]) =>
      item(operation, html("tr", {},
        html("td", {}, html("code", {}, link(subject, operation, choose))),
        cells.map((cell) => html("td", {}, cell))));
    const section = (title, headings, rows) =>
      rows.length ? [html("h3", {}, title), table("", headings, rows.map(row))] : null;
    this.scroller = html("div", { class: "scroll" }, products,
      section("Steps with no product", ["Step", "Method"], plan.steps),
      section("Where each value lives", ["Value", "Shape", "Home", "Bytes"], plan.values));
    this.element = html("div", { class: "plan" },
      products.length ? html("p", { class: "key" }, key) : null, this.scroller);
  }

  mark(operation, reveal) {
    for (const item of this.items) {
      item.element.classList.toggle("marked", Boolean(operation) && item.operation === operation);
    }
    const first = this.element.querySelector(".marked");
    if (reveal && first) {
      this.scroller.scrollBy(0, first.getBoundingClientRect().y - this.scroller.getBoundingClientRect().y - 10);
    }
    return null;
  }
}
