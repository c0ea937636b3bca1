// Code in a scrolling list. Only the rows in sight exist, so length costs nothing.

const ROW_HEIGHT = 18;
const SPARE_ROWS = 100;
const CHANGES = ["", "added", "removed"];
// In characters: the margin for a change's sign, and the indent of a wrapped line's later rows.
const MARGIN = 4;
const HANG = 4;

class Listing {
  // Each row is [line, operation, change]. A wrapped one gains the start and end of its text.
  constructor(data, rows, { showDiff, wrap, isSource }, select) {
    this.data = data;
    this.showDiff = showDiff;
    this.wrap = wrap;
    this.isSource = isSource;
    this.lines = showDiff ? rows : rows.filter((row) => CHANGES[row[2]] !== "removed");
    this.select = select;
    this.cursor = 0;
    this.found = -1;
    this.operation = 0;
    this.sheet = html("div", { class: "sheet" });
    this.element = html("div", {
      class: isSource ? "listing source" : "listing", tabindex: 0, role: "group",
      "aria-label": "Code. Arrow keys move, and Enter selects a line's operation.",
      onscroll: () => this.follow(),
      onkeydown: (event) => this.onKey(event),
    }, this.sheet);
    new ResizeObserver(() => (this.layOut() ? this.draw() : this.follow())).observe(this.element);
  }

  // Cuts the lines into rows that fit, which all have one height. Returns whether any changed.
  layOut() {
    this.sheet.style.width = "100ch";
    this.sheet.style.minWidth = 0;
    const fits = Math.floor((100 * this.element.clientWidth) / this.sheet.offsetWidth) - MARGIN;
    const columns = this.wrap && fits > 4 * HANG ? fits : Infinity;
    const changes = columns !== this.columns;
    if (changes) {
      this.columns = columns;
      this.rows = this.lines.flatMap((row) => this.cut(row));
      this.widest = this.rows.reduce((most, row) => Math.max(most, row[4] - row[3]), 0);
      this.cursor = Math.min(this.cursor, this.rows.length - 1);
    }
    this.sheet.style.cssText = `height:${this.rows.length * ROW_HEIGHT}px;width:${this.widest + MARGIN}ch`;
    return changes;
  }

  cut(row) {
    const text = this.text(row);
    const pieces = [];
    for (let start = 0, end = 0; end < text.length || !pieces.length; start = end) {
      end = Math.min(text.length, start + this.columns - (start ? HANG : 0));
      const space = text.lastIndexOf(" ", end - 1) + 1;
      if (end < text.length && space > (start + end) / 2) end = space;
      pieces.push([...row, start, end]);
    }
    return pieces;
  }

  text(row) {
    return this.data.lines[row[0]][0];
  }

  // Returns how many of this stage's lines the operation has.
  mark(operation, reveal) {
    if (!this.rows) this.layOut();
    this.operation = operation;
    const mine = (row) => !row[3] && isSelected(row[1], operation);
    const first = this.rows.findIndex(mine);
    const start = first >= 0 || !this.showDiff ? first : this.rows.findIndex((row) => row[2]);
    if (reveal && start >= 0 && (first >= 0 || !this.drawn)) this.moveTo(start, true);
    this.draw();
    if (this.isSource) return null;
    return this.rows.filter((row) => mine(row) && CHANGES[row[2]] !== "removed").length;
  }

  // Goes to the start of the next or previous run of marked lines.
  step(direction) {
    const mine = (index) => isSelected(this.rows[index]?.[1], this.operation);
    this.seek(direction, (index) => mine(index) && !mine(index - 1));
  }

  find(text) {
    return this.seek(1, (index) => !this.rows[index][3] && this.text(this.rows[index]).includes(text));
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

  drawRow([line, operation, change, from, to], index) {
    const [text, style] = this.data.lines[line];
    let end = 0;
    const runs = [...this.data.styles[style], [Infinity, ""]].map(([length, className]) => {
      const run = text.slice(Math.max(end, from), Math.min((end += length), to));
      return className && run ? html("span", { class: className }, run) : run;
    });
    const classes = [
      "row", this.showDiff && CHANGES[change], operation && "linked",
      isSelected(operation, this.operation) && "marked", from && "wrapped",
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
