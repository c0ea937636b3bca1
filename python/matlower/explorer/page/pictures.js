// Drawings of blocks, lanes and factorisations.

const PICTURE = { width: 250, height: 150, margin: 20, gap: 8, finestGrid: 3 };

const picture = (width, height, description, ...children) =>
  svg("svg", { width, height, viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": description }, ...children);
const box = (className, x, y, width, height) => svg("rect", { class: className, x, y, width, height });
const label = (x, y, text) => svg("text", { x, y, class: "faint" }, text);
const textWidth = (text) => 8.2 * text.length;
const range = (count) => [...Array(count).keys()];

// C = A B as it is worked by hand: A on the left of C, and B above it.
function drawBlocking({ m, k, n, block, tile, packs_lhs, packs_rhs, names, zeros }) {
  const { margin, gap } = PICTURE;
  const scale = Math.min(PICTURE.width / (k + n), PICTURE.height / (k + m), 16);
  const [height, width, depth] = [m, n, k].map((size) => Math.max(size * scale, 10));
  const [rowStep, colStep] = [height / m, width / n];
  const [rows, cols] = [Math.min(block[0], m), Math.min(block[1], n)];
  const left = margin + depth + gap;
  const top = margin + depth + gap;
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
  const [below, above] = [`${lhs} ${m}×${k}${packed(packs_lhs)}`, `${rhs} ${k}×${n}${packed(packs_rhs)}`];
  const right = Math.max(
    margin + textWidth(below), left + textWidth(above),
    left + width + 6 + Math.max(textWidth(result), textWidth(`${m}×${n}`)));
  return picture(right, top + height + 22, `A ${m} by ${n} result in blocks of ${rows} by ${cols}`,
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
    label(margin, top + height + 16, below),
    label(left, margin - 7, above),
    label(left + width + 6, top + 12, result), label(left + width + 6, top + 26, `${m}×${n}`));
}

// Each line is a list of registers, and each of those has an "x" or a "." for each lane.
function drawRegisters(lines) {
  const [gap, height] = [5, 7];
  const cell = clamp(Math.floor(300 / lines[0].join("").length), 2, 9);
  let right = 0;
  const shapes = lines.flatMap((registers, line) => {
    let x = 1;
    const y = 1 + line * (height + 3);
    return registers.map((lanes) => {
      const start = x;
      x += lanes.length * cell + gap;
      right = Math.max(right, x);
      const used = [...lanes].map((lane, at) =>
        (lane === "x" ? `M${start + at * cell} ${y}h${cell - (cell > 2)}v${height}h${(cell > 2) - cell}z` : ""));
      return [svg("path", { class: "first lanes", d: used.join("") }), box("outline", start, y, lanes.length * cell, height)];
    });
  });
  return picture(right, lines.length * (height + 3), "The lanes of each register of sums", shapes);
}

// Items as they lie in memory, and then as the registers hold them. Each item has a colour.
function drawItems({ width, rows, cols }) {
  const shown = 4;
  const cell = clamp(Math.floor(44 / Math.max(rows, cols)), 1, 11);
  const tinted = (item, ...place) => {
    const element = box("item", ...place);
    element.style.fill = `hsl(${(210 + (item * 360) / Math.min(width, 8)) % 360} 60% ${item < 8 ? 58 : 38}%)`;
    return element;
  };
  const items = range(Math.min(width, shown)).map((item) => {
    const x = 1 + item * 54;
    const cells = cell < 4 ? [tinted(item, x, 20, cols * cell, rows * cell)]
      : range(rows * cols).map((at) => tinted(item, x + (at % cols) * cell, 20 + Math.floor(at / cols) * cell, cell, cell));
    return [label(x, 13, `item ${item}`), ...cells];
  });
  const left = Math.min(width, shown) * 54 + 110;
  const registers = range(Math.min(rows * cols, shown)).map((at) => [
    label(left - 46, 29 + at * 14, `[${Math.floor(at / cols)}, ${at % cols}]`),
    ...range(width).map((item) => tinted(item, left + item * 11, 20 + at * 14, 11, 11)),
  ]);
  const heading = "a register for each element";
  return picture(left + Math.max(width * 11 + 24, textWidth(heading) - 46), 80, `${width} items, one in each lane`,
    items, label(left - 108, 46, width > shown ? "…  →" : "→"), label(left - 46, 13, heading), registers,
    rows * cols > shown ? label(left + width * 11 + 6, 71, "…") : null);
}

// An equation. A term is text, or a matrix with its nonzero part filled in.
function drawEquation(terms) {
  const matrices = terms.filter((term) => term.name);
  const scale = Math.min(64 / Math.max(...matrices.flatMap(({ rows, cols }) => [rows, cols])), 14);
  const sized = (size) => Math.max(size * scale, 6);
  const tallest = Math.max(...matrices.map(({ rows }) => sized(rows)));
  let x = 1;
  const shapes = terms.map((term) => {
    const left = x;
    if (!term.name) {
      x += textWidth(term) + 10;
      return label(left, 6 + tallest / 2, term);
    }
    const [w, h, top] = [sized(term.cols), sized(term.rows), 1 + (tallest - sized(term.rows)) / 2];
    const side = Math.min(w, h);
    const band = Math.min(Math.max(scale, 4), side);
    const size = `${term.rows}×${term.cols}`;
    x += Math.max(w, textWidth(size) - 4) + 10;
    const d = `M${left} ${top}` + {
      full: `h${w}v${h}h${-w}z`,
      lower: `l${side} ${side}v${h - side}h${-side}z`,
      upper: `h${w}v${side}h${side - w}z`,
      diagonal: `h${band / 2}l${side - band / 2} ${side - band / 2}v${band / 2}h${-band / 2}l${band / 2 - side} ${band / 2 - side}z`,
    }[term.form];
    return [
      svg("path", { class: term.is_found ? "first" : "strip", d }), box("outline", left, top, w, h),
      label(left, tallest + 16, term.name), label(left, tallest + 30, size),
    ];
  });
  return picture(x, tallest + 34, terms.map((term) => term.name ?? term).join(" "), shapes);
}
