// The dataflow graph, drawn downwards in layers, one picture for each connected expression.

const NODE = { width: 164, height: 40, stepX: 180, stepY: 62, letters: 21 };

// Operands come first among the nodes, so one that comes later is carried round a loop.
function connectedParts(nodes) {
  const neighbours = nodes.map((node) => [...node.operands]);
  nodes.forEach((node, id) => node.operands.forEach((operand) => neighbours[operand].push(id)));
  const seen = new Set();
  const parts = [];
  for (const start of nodes.keys()) {
    if (seen.has(start)) continue;
    const part = new Set([start]);
    for (const id of part) {
      seen.add(id);
      for (const next of neighbours[id]) part.add(next);
    }
    parts.push([...part].sort((a, b) => a - b));
  }
  return parts;
}

// Returns each node's {x, y}.
function layOut(nodes, part) {
  const inputs = (id) => nodes[id].operands.filter((operand) => operand < id);
  const depth = new Map();
  for (const id of part) depth.set(id, Math.max(0, ...inputs(id).map((i) => depth.get(i) + 1)));
  // Lower each value to just above its first user, which keeps wires short.
  const firstUse = new Map();
  for (const id of [...part].reverse()) {
    if (firstUse.has(id)) depth.set(id, firstUse.get(id) - 1);
    for (const input of inputs(id)) {
      firstUse.set(input, Math.min(firstUse.get(input) ?? Infinity, depth.get(id)));
    }
  }
  const layers = [];
  for (const id of part) (layers[depth.get(id)] ??= []).push(id);
  // From the bottom up, each node wants to be above its users, in operand order.
  const wishes = new Map(part.map((id) => [id, []]));
  const places = new Map();
  for (let level = layers.length - 1; level >= 0; level--) {
    const wish = (id) => wishes.get(id).reduce((sum, x, _, all) => sum + x / all.length, 0);
    const layer = (layers[level] ?? []).sort((a, b) => wish(a) - wish(b));
    let free = -Infinity;
    const xs = layer.map((id) => (free = Math.max(wish(id), free + NODE.stepX)));
    const drift = layer.reduce((sum, id, i) => sum + xs[i] - wish(id), 0) / layer.length;
    layer.forEach((id, i) => {
      places.set(id, { x: xs[i] - drift, y: level * NODE.stepY });
      inputs(id).forEach((input, position, all) =>
        wishes.get(input).push(xs[i] - drift + (position - (all.length - 1) / 2) * NODE.stepX));
    });
  }
  return places;
}

function wirePath(from, to, port) {
  if (to.y <= from.y) {
    // A loop's wire climbs the right-hand side; longer ones stand further out.
    const [x0, x1, middle] = [from.x + NODE.width, to.x + NODE.width, NODE.height / 2];
    const out = Math.max(x0, x1) + Math.min(20 + (from.y - to.y) / 6, 110);
    const [y0, y1] = [from.y + middle + 6, to.y + middle - 6];
    return `M${x0} ${y0}C${out} ${y0} ${out} ${y1} ${x1} ${y1}`;
  }
  const [x0, y0] = [from.x + NODE.width / 2, from.y + NODE.height];
  const [x1, y1] = [to.x + NODE.width * port, to.y];
  if (y1 - y0 < NODE.stepY) return `M${x0} ${y0}C${x0} ${y1} ${x1} ${y0} ${x1} ${y1}`;
  // A long wire swings out, so as not to hide behind the nodes in between.
  const swing = NODE.width * (x0 < x1 ? -0.8 : 0.8);
  return `M${x0} ${y0}C${x0 + swing} ${y0 + 30} ${x1 + swing} ${y1 - 30} ${x1} ${y1}`;
}

// The nodes from `id` back to the one whose intrinsic fixed its shape.
function reasonChain(nodes, id) {
  const chain = new Set();
  for (let at = id; nodes[at]?.shape && !chain.has(at); at = nodes[at].source) chain.add(at);
  return [...chain];
}

class Graph {
  constructor(nodes, select) {
    this.nodes = nodes;
    this.boxes = [];
    this.wires = [];
    const pictures = connectedParts(nodes).map((part) => this.drawPart(part, select));
    this.boxes[0]?.setAttribute("tabindex", 0);
    this.scroller = html("div", { class: "graph scroll" },
      nodes.length ? pictures : html("p", { class: "faint" }, "No value here has a shape."));
    const key = legend(["block", "an intrinsic, which states its shapes"], ["panel", "any other value"],
      ["accent", "found in this round"], ["mark", "the reasons for the selected shape"]);
    this.element = html("div", { class: "figure" }, nodes.length ? key : null, this.scroller);
  }

  drawPart(part, select) {
    const places = layOut(this.nodes, part);
    const all = [...places.values()];
    const left = Math.min(...all.map((place) => place.x)) - 2;
    const width = Math.max(...all.map((place) => place.x)) - left + NODE.width + 2;
    const height = Math.max(...all.map((place) => place.y)) + NODE.height + 4;
    const wires = part.flatMap((id) => this.nodes[id].operands.map((operand, position, list) => {
      const path = svg("path", {
        class: operand < id ? "wire" : "wire loop",
        d: wirePath(places.get(operand), places.get(id), (position + 1) / (list.length + 1)),
      });
      this.wires.push({ path, ends: [operand, id] });
      return path;
    }));
    const boxes = part.map((id) => (this.boxes[id] = this.drawNode(id, places.get(id), select)));
    return svg("svg", { width, height, viewBox: `${left} -2 ${width} ${height}` }, wires, boxes);
  }

  drawNode(id, { x, y }, select) {
    const node = this.nodes[id];
    const fit = (text, room) => (text.length > room ? `${text.slice(0, room - 1)}…` : text);
    const onkeydown = (event) => {
      const move = { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1 }[event.key];
      if (move) this.boxes[id + move]?.focus();
      else if (event.key === "Enter" || event.key === " ") select(node.operation, this);
      else return;
      event.preventDefault();
    };
    const label = `${node.name} ${node.kind} ${node.shape}`;
    return svg("g", {
      class: node.intrinsic ? "node matrix" : "node", transform: `translate(${x} ${y})`,
      tabindex: -1, role: "button", "aria-label": label,
      onclick: () => select(node.operation, this), onkeydown,
    },
      svg("title", {}, label),
      svg("rect", { width: NODE.width, height: NODE.height, rx: 6 }),
      svg("text", { x: 8, y: 16 }, fit(node.kind, NODE.letters - 1)),
      svg("text", { x: 8, y: 32, class: "faint" }, fit(node.name, NODE.letters - node.shape.length - 1)),
      svg("text", { x: NODE.width - 8, y: 32, class: "shape", "text-anchor": "end" }));
  }

  showRound(round) {
    this.nodes.forEach((node, id) => {
      const unknown = node.round > round;
      this.boxes[id].classList.toggle("unknown", unknown);
      this.boxes[id].classList.toggle("fresh", Boolean(node.shape) && node.round === round);
      this.boxes[id].querySelector(".shape").textContent = unknown ? "?" : node.shape;
    });
  }

  mark(operation, reveal) {
    const chosen = this.nodes.findIndex((node) => isSelected(node.operation, operation));
    const chain = new Set(reasonChain(this.nodes, chosen));
    this.boxes.forEach((box, id) => {
      box.classList.toggle("marked", isSelected(this.nodes[id].operation, operation));
      box.classList.toggle("reason", chain.has(id));
    });
    for (const { path, ends } of this.wires) {
      path.classList.toggle("reason", ends.every((id) => chain.has(id)));
    }
    const box = this.boxes[chosen];
    if (reveal && box) {
      // scrollIntoView would scroll the notebook around the page as well.
      const [inner, outer] = [box.getBoundingClientRect(), this.scroller.getBoundingClientRect()];
      this.scroller.scrollBy(inner.x - outer.x - outer.width / 2, inner.y - outer.y - outer.height / 3);
    }
    return null;
  }
}
