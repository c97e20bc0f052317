// Brings to life the SVG that svg.py draws. That is the only markup here, and its template escapes
// it. All other text goes into textContent.

function element(parent, tag, className = "", text = "") {
  const made = Object.assign(document.createElement(tag), { className, textContent: text });
  return parent.appendChild(made);
}

// Text in which each term shows its meaning on a hover.
function prose(parent, tag, text) {
  const made = element(parent, tag);
  let done = 0;
  for (const term of text.matchAll(new RegExp(TERM, "gi"))) {
    made.append(text.slice(done, term.index));
    element(made, "span", "tm-term", term[0]).title = MEANINGS[term[1].toLowerCase()];
    done = term.index + term[0].length;
  }
  made.append(text.slice(done));
}

function gateLabel(parent, gate) {
  element(parent, "b", `tm-gate-${gate}`, GATES[gate].label);
}

// Two buttons around "page 2 of 5". Gives the function that sets those numbers.
function stepper(parent, noun, go) {
  const holder = element(parent, "span", "tm-stepper");
  let [position, count] = [0, 0];
  const allowed = (step) => position + step >= 0 && position + step < count;
  const button = (text, label, step) => {
    const made = element(holder, "button", "", text);
    made.ariaLabel = `${label} ${noun}`;
    made.onclick = () => allowed(step) && go(position + step);
    return made;
  };
  const back = button("‹", "Previous", -1);
  const label = element(holder, "span");
  const forward = button("›", "Next", 1);
  return (...numbers) => {
    [position, count] = numbers;
    holder.hidden = count < 2;
    label.textContent = `${noun} ${position + 1} of ${count.toLocaleString("en")}`;
    // A button that was really disabled would lose the keyboard's focus.
    [back.ariaDisabled, forward.ariaDisabled] = [!allowed(-1), !allowed(1)];
  };
}

const pathsOf = (shape) => shape.dataset.paths.split(" ").map(Number);
const presses = (event) => event.key === "Enter" || event.key === " ";

class Picture {
  // `ask(action, ...values)` is told what the reader does. The actions are those of browsing.py.
  constructor(root, ask) {
    Object.assign(this, { root, ask, box: null, path: null, boxes: [] });
    root.classList.add("tm-picture", "mathjax_ignore");
    // JupyterLab leaves the arrow keys alone inside such an element.
    root.dataset.lmSuppressShortcuts = true;
    this.madeWith = element(root, "p", "tm-made-with");
    const bar = element(root, "div", "tm-bar");
    this.chooser = element(bar, "select");
    this.chooser.ariaLabel = "Focus";
    this.chooser.onchange = () => ask("open", Number(this.chooser.value), 0);
    this.showPage = stepper(bar, "page", (page) => ask("open", this.screen.view, page));
    const legend = element(bar, "span", "tm-legend");
    for (const [gate, { meaning }] of Object.entries(GATES)) {
      const entry = element(legend, "span");
      gateLabel(entry, gate);
      entry.append(` ${meaning}`);
    }
    this.note = element(root, "p", "tm-note");
    this.stage = element(root, "div", "tm-stage");
    this.panel = element(root, "div", "tm-panel");
    this.showPath = stepper(this.panel, "path", (at) => this.select(this.box, this.choices[at]));
    this.story = element(this.panel, "div", "tm-story");
    this.story.ariaLive = "polite";
    this.addListing();
    this.listen();
  }

  addListing() {
    this.listing = element(this.root, "div", "tm-listing");
    const bar = element(this.listing, "div", "tm-bar");
    this.count = element(bar, "p", "tm-count");
    this.showTablePage = stepper(bar, "table page", (page) => this.ask("turn_table", page));
    this.table = element(this.listing, "table");
  }

  listen() {
    const shapeAt = (event) => event.target.closest("[data-paths]");
    this.stage.onpointerover = (event) => this.light(shapeAt(event));
    this.stage.onpointerleave = () => this.light();
    this.stage.onclick = (event) => this.choose(shapeAt(event));
    this.stage.addEventListener("focusin", (event) => {
      if (!shapeAt(event)) return;
      this.boxes.forEach((box) => (box.tabIndex = box === event.target ? 0 : -1));
      this.light(shapeAt(event));
    });
    this.stage.addEventListener("focusout", () => this.light());
    this.stage.onkeydown = (event) => {
      const box = shapeAt(event);
      if (!box) return;
      if (presses(event)) this.choose(box);
      else if (event.key === "Escape") this.choose(null);
      else if (event.key.startsWith("Arrow")) this.neighbour(box, event.key)?.focus();
      else return;
      event.preventDefault();
    };
  }

  // Left and right follow the path. Up and down go to the nearest box of the next row.
  neighbour(from, key) {
    const at = (box) => box.querySelector("rect").getBBox();
    const { x, y } = at(from);
    const sameWay = (box) => pathsOf(box).includes(pathsOf(from)[0]);
    const ahead = {
      ArrowLeft: (box) => sameWay(box) && at(box).x < x,
      ArrowRight: (box) => sameWay(box) && at(box).x > x,
      ArrowUp: (box) => at(box).y < y,
      ArrowDown: (box) => at(box).y > y,
    }[key];
    const perRow = key === "ArrowUp" || key === "ArrowDown" ? 1000 : 0;
    const distance = (box) => Math.abs(at(box).x - x) + perRow * Math.abs(at(box).y - y);
    return this.boxes.filter(ahead).sort((a, b) => distance(a) - distance(b))[0];
  }

  showMenu(choices, leftOut = 0) {
    this.chooser.replaceChildren();
    const groups = { "": this.chooser };
    choices.forEach(([group, title], position) => {
      groups[group] ??= Object.assign(element(this.chooser, "optgroup"), { label: group });
      element(groups[group], "option", "", title).value = position;
    });
    const more = `${leftOut} more are in the explorer`;
    if (leftOut) element(this.chooser, "option", "", more).disabled = true;
    this.chooser.value = this.screen?.view ?? 0;
  }

  show(screen) {
    if (screen.svg !== this.screen?.svg) this.draw(screen.svg);
    Object.assign(this, { screen, box: screen.box ?? null, path: screen.path ?? null });
    this.chooser.value = screen.view;
    this.madeWith.textContent = screen.made_with && `Drawn ${screen.made_with}`;
    this.note.textContent = screen.note;
    this.showPage(screen.page, screen.pages);
    this.list(screen.table);
    this.tell();
  }

  draw(svg) {
    this.stage.innerHTML = svg;
    this.boxes = [...this.stage.querySelectorAll(".tm-box")];
    this.boxes.forEach((box, position) => {
      const words = [...box.querySelectorAll("text")].map((text) => text.textContent);
      box.setAttribute("role", "button");
      box.setAttribute("aria-label", `${words.join(" ")} (${box.dataset.kind})`);
      box.tabIndex = position ? -1 : 0;
    });
    this.root.dataset.drawn = this.boxes.length;
  }

  // A second click on a box, or one beside the boxes, lets go.
  choose(shape) {
    const box = this.boxes.indexOf(shape);
    if (!shape || box === this.box) return this.select(null, null);
    const paths = pathsOf(shape);
    this.select(box < 0 ? null : box, paths.includes(this.path) ? this.path : paths[0]);
  }

  select(box, path) {
    Object.assign(this, { box, path });
    this.tell();
    this.ask("select", box, path);
  }

  // The paths through the chosen box, or all on the page.
  get choices() {
    return this.box === null ? [...this.screen.stories.keys()] : pathsOf(this.boxes[this.box]);
  }

  // Lights the paths through what is pointed at, or else the selected one, and dims the rest.
  light(pointed = null) {
    const lit = pointed ? pathsOf(pointed) : this.path === null ? null : [this.path];
    for (const shape of this.stage.querySelectorAll("[data-paths]")) {
      const paths = pathsOf(shape);
      shape.classList.toggle("tm-dim", !!lit && !paths.some((path) => lit.includes(path)));
      shape.classList.toggle("tm-told", paths.includes(this.path ?? 0));
    }
  }

  tell() {
    this.boxes.forEach((box, at) => box.setAttribute("aria-pressed", at === this.box));
    this.light();
    const story = this.screen.stories[this.path ?? 0];
    this.panel.hidden = !story;
    this.story.replaceChildren();
    if (!story) return;
    this.showPath(this.choices.indexOf(this.path ?? 0), this.choices.length);
    const sentence = element(this.story, "p", "tm-sentence");
    gateLabel(sentence, story.gate);
    sentence.append(` ${story.sentence}`);
    const details = element(this.story, "div", "tm-details");
    const facts = element(details, "dl");
    for (const [name, value] of story.facts) {
      const fact = element(facts, "div");
      element(fact, "dt", "", name);
      prose(fact, "dd", value);
    }
    const steps = element(details, "ol");
    story.steps.forEach((step) => prose(steps, "li", step));
  }

  list(table) {
    this.listing.hidden = !table;
    if (!table) return;
    const focused = this.table.querySelector("tr:focus")?.sectionRowIndex;
    this.count.textContent = table.caption;
    this.showTablePage(table.page, table.pages);
    this.table.replaceChildren();
    const head = this.table.createTHead().insertRow();
    table.columns.forEach((name) => element(head, "th", "", name));
    const body = this.table.createTBody();
    table.rows.forEach(({ cells, gates, selected }, position) => {
      const row = Object.assign(body.insertRow(), { tabIndex: 0, ariaCurrent: selected });
      cells.forEach((text) => element(row, "td", "", text));
      gates.forEach((gate) => gateLabel(element(row, "td"), gate));
      row.onclick = () => this.ask("select_row", position);
      row.onkeydown = (event) => {
        if (!presses(event)) return;
        event.preventDefault();
        row.click();
      };
    });
    body.rows[focused]?.focus({ preventScroll: true });
  }
}
