// Code in a scrolling list. Only the rows in sight exist, so length costs nothing.

const ROW_HEIGHT = 18;
const SPARE_ROWS = 100;
const CHANGES = ["", "added", "removed"];

class Listing {
  // Each row is [line, operation, change].
  constructor(data, rows, showDiff, select) {
    this.data = data;
    this.showDiff = showDiff;
    this.rows = showDiff ? rows : rows.filter((row) => CHANGES[row[2]] !== "removed");
    this.select = select;
    this.cursor = 0;
    this.found = -1;
    this.operation = 0;
    const widest = this.rows.reduce((most, row) => Math.max(most, this.text(row).length), 0);
    const size = `height:${this.rows.length * ROW_HEIGHT}px;width:${widest + 4}ch`;
    this.sheet = html("div", { class: "sheet", style: size });
    this.element = html("div", {
      class: "listing", tabindex: 0, role: "group",
      "aria-label": "Code. Arrow keys move, and Enter selects a line's operation.",
      onscroll: () => this.follow(),
      onkeydown: (event) => this.onKey(event),
    }, this.sheet);
    new ResizeObserver(() => this.follow()).observe(this.element);
  }

  text(row) {
    return this.data.lines[row[0]][0];
  }

  // Returns how many of this stage's lines the operation has.
  mark(operation, reveal) {
    this.operation = operation;
    const mine = (row) => operation && row[1] === operation;
    const first = this.rows.findIndex(mine);
    const start = first >= 0 || !this.showDiff ? first : this.rows.findIndex((row) => row[2]);
    if (reveal && start >= 0 && (first >= 0 || !this.drawn)) this.moveTo(start, true);
    this.draw();
    return this.rows.filter((row) => mine(row) && CHANGES[row[2]] !== "removed").length;
  }

  // Goes to the start of the next or previous run of marked lines.
  step(direction) {
    const mine = (index) => this.rows[index]?.[1] === this.operation;
    this.seek(direction, (index) => mine(index) && !mine(index - 1));
  }

  find(text) {
    return this.seek(1, (index) => this.text(this.rows[index]).includes(text));
  }

  seek(direction, matches) {
    const count = this.rows.length;
    for (let distance = 1; distance <= count; distance++) {
      const index = (this.cursor + direction * distance + count) % count;
      if (matches(index)) {
        this.found = index;
        this.moveTo(index, true);
        return true;
      }
    }
    return false;
  }

  moveTo(index, withContext) {
    this.cursor = clamp(index, 0, this.rows.length - 1);
    const top = this.cursor * ROW_HEIGHT;
    const { scrollTop, clientHeight } = this.element;
    const lowest = top + ROW_HEIGHT - clientHeight;
    if (scrollTop > top || scrollTop < lowest) {
      this.element.scrollTop = withContext ? top - clientHeight / 4 : clamp(scrollTop, lowest, top);
    }
    this.draw();
  }

  onKey(event) {
    const page = Math.floor(this.element.clientHeight / ROW_HEIGHT);
    const move = {
      ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: Infinity, Home: -Infinity,
    }[event.key];
    if (move) this.moveTo(this.cursor + move, false);
    else if (event.key === "Enter" || event.key === " ") this.choose(this.cursor);
    else return;
    event.preventDefault();
  }

  choose(index) {
    this.cursor = index;
    this.found = -1;
    this.select(this.rows[index][1], this);
  }

  rowsInSight() {
    const { scrollTop, clientHeight } = this.element;
    return [Math.floor(scrollTop / ROW_HEIGHT), Math.ceil((scrollTop + clientHeight) / ROW_HEIGHT)];
  }

  // Drawing drops the reader's text selection, so scrolling does it only when it must.
  follow() {
    const [first, end] = this.rowsInSight();
    if (!this.drawn || first < this.drawn[0] || end > this.drawn[1]) this.draw();
  }

  draw() {
    const [top, bottom] = this.rowsInSight();
    const first = Math.max(0, top - SPARE_ROWS);
    this.drawn = [first, bottom + SPARE_ROWS];
    const rows = this.rows.slice(...this.drawn);
    this.sheet.replaceChildren(...rows.map((row, offset) => this.drawRow(row, first + offset)));
  }

  drawRow([line, operation, change], index) {
    const [text, style] = this.data.lines[line];
    let end = 0;
    const runs = this.data.styles[style].map(([length, className]) => {
      const run = text.slice(end, (end += length));
      return className ? html("span", { class: className }, run) : run;
    });
    const classes = [
      "row", this.showDiff && CHANGES[change], operation && "linked",
      operation && operation === this.operation && "marked",
      index === this.cursor && "cursor", index === this.found && "found",
    ];
    return html("div", {
      class: classes.filter(Boolean).join(" "),
      style: `top:${index * ROW_HEIGHT}px`,
      // A drag is for copying text.
      onclick: () => getSelection().isCollapsed && this.choose(index),
    }, runs);
  }
}
