// Paints the scenes of views/picture/scene.py on vis-network, which pans, zooms and finds what
// was clicked. Users' text only ever goes into textContent or onto the canvas.

function element(parent, tag, className = "", text = "") {
  const made = Object.assign(document.createElement(tag), { className, textContent: text });
  return parent.appendChild(made);
}

function stepper(parent, noun, move) {
  const holder = element(parent, "span", "tm-stepper");
  const button = (text, label, step) => {
    const made = element(holder, "button", "", text);
    made.setAttribute("aria-label", `${label} ${noun}`);
    made.onclick = () => move(step);
    return made;
  };
  const back = button("‹", "Previous", -1);
  const label = element(holder, "span");
  const forward = button("›", "Next", 1);
  return (position, count) => {
    holder.hidden = count < 2;
    label.textContent = `${noun} ${position + 1} of ${count}`;
    back.disabled = position === 0;
    forward.disabled = position === count - 1;
  };
}

class Picture {
  constructor(root, style, onSelect = () => {}) {
    Object.assign(this, { root, style, onSelect, views: [], page: 0, box: null, trail: 0 });
    root.classList.add("tm-picture", "mathjax_ignore");
    const bar = element(root, "div", "tm-bar");
    this.chooser = element(bar, "select");
    this.chooser.setAttribute("aria-label", "Focus");
    this.chooser.onchange = () => {
      this.chosen = this.views[this.chooser.selectedIndex].key;
      this.open(0, true);
    };
    this.showPage = stepper(bar, "page", (step) => this.open(this.page + step, true));
    this.addLegend(element(bar, "span", "tm-legend"));
    this.note = element(root, "p", "tm-note");
    this.stage = element(root, "div", "tm-stage");
    const panel = element(root, "div", "tm-panel");
    this.story = element(panel, "div", "tm-story");
    this.story.setAttribute("aria-live", "polite");
    this.showTrail = stepper(panel, "path", (step) => this.tell(this.trail + step));
    this.addNetwork();
  }

  addLegend(legend) {
    for (const [gate, { mark, meaning }] of Object.entries(this.style.gates)) {
      const entry = element(legend, "span");
      element(entry, "b", `tm-gate-${gate}`, `${mark} ${gate}`);
      entry.append(` ${meaning}`);
    }
  }

  addNetwork() {
    this.network = new vis.Network(element(this.stage, "div"), {}, {
      physics: false,
      layout: { improvedLayout: false },
      interaction: { dragNodes: false, hover: true, tooltipDelay: 400 },
    });
    this.network.on("beforeDrawing", (context) => this.scene && this.paintWires(context));
    this.network.on("afterDrawing", () => (this.root.dataset.drawn = this.scene?.boxes.length));
    this.network.on("click", ({ nodes }) => this.select(nodes[0] === this.box ? null : nodes[0]));
    this.network.on("hoverNode", () => (this.stage.style.cursor = "pointer"));
    this.network.on("blurNode", () => (this.stage.style.cursor = ""));
    this.network.on("doubleClick", () => this.fit());
    this.network.on("resize", () => setTimeout(() => this.fit()));
    // The wheel scrolls the notebook. With Ctrl, as in a pinch, it zooms.
    const scroll = (event) => event.ctrlKey || event.stopPropagation();
    this.stage.addEventListener("wheel", scroll, { capture: true, passive: true });
    const repaint = () => this.network.redraw();
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", repaint);
    this.themeWatch = new MutationObserver(repaint);
    this.themeWatch.observe(document.body, { attributeFilter: ["data-jp-theme-light"] });
  }

  // Keeps the focus that the reader chose, where the new views still have it.
  show(views) {
    const kept = views.findIndex((view) => view.key === this.chosen);
    this.views = views;
    this.chooser.replaceChildren();
    const groups = { "": this.chooser };
    for (const { group, title } of views) {
      groups[group] ??= Object.assign(element(this.chooser, "optgroup"), { label: group });
      element(groups[group], "option", "", title);
    }
    this.chooser.selectedIndex = Math.max(kept, 0);
    this.open(kept < 0 ? 0 : Math.min(this.page, views[kept].pages.length - 1), false);
  }

  open(page, byReader) {
    const { pages } = this.views[this.chooser.selectedIndex];
    Object.assign(this, { page, scene: pages[page].scene, box: null });
    this.note.textContent = pages[page].note;
    this.showPage(page, pages.length);
    this.stage.style.aspectRatio = this.scene.width / this.scene.height;
    this.stage.style.setProperty("--tm-height", `${this.scene.height}px`);
    const nodes = this.scene.boxes.map((box, id) => ({
      id,
      x: box.x + box.width / 2,
      y: box.y + box.height / 2,
      title: Object.assign(document.createElement("div"), { textContent: box.hint }),
      shape: "custom",
      ctxRenderer: ({ ctx }) => ({
        drawNode: () => this.paintBox(ctx, box, id),
        nodeDimensions: { width: box.width, height: box.height },
      }),
    }));
    this.trail = 0;
    this.network.setData({ nodes, edges: [] });
    this.fit();
    byReader ? this.select(null) : this.tell(0);
  }

  fit() {
    const { clientWidth: across, clientHeight: down } = this.stage;
    if (!this.scene || !across || !down) return;
    const scale = Math.min(across / this.scene.width, down / this.scene.height);
    this.network.moveTo({ scale, position: { x: this.scene.width / 2, y: down / scale / 2 } });
  }

  select(box) {
    this.box = box ?? null;
    this.tell(0);
    const { kind, name } = this.scene.boxes[this.box] ?? {};
    this.onSelect(kind ? { kind, name } : {});
  }

  // The paths through the chosen box, or all of them; the weakest first.
  get trails() {
    return this.scene.trails.filter(({ boxes }) => this.box === null || boxes.includes(this.box));
  }

  tell(position) {
    this.trail = position;
    const trail = this.trails[position];
    this.showTrail(position, this.trails.length);
    this.story.replaceChildren();
    if (trail) {
      const sentence = element(this.story, "p", "tm-sentence");
      const { mark } = this.style.gates[trail.gate];
      element(sentence, "b", `tm-gate-${trail.gate}`, `${mark} ${trail.gate}`);
      sentence.append(` ${trail.sentence}`);
      const facts = element(this.story, "dl");
      for (const [name, value] of trail.facts) {
        const fact = element(facts, "div");
        element(fact, "dt", "", name);
        element(fact, "dd", "", value);
      }
    }
    this.network.redraw();
  }

  colour(name) {
    return getComputedStyle(this.root).getPropertyValue(`--tm-${name}`);
  }

  faded(kind, id) {
    return this.box !== null && !this.trails.some((trail) => trail[kind].includes(id));
  }

  paintWires(context) {
    context.save();
    this.scene.headings.forEach((line) => this.paintLine(context, line));
    const trail = this.trails[this.trail];
    this.scene.wires.forEach((wire, id) => {
      context.globalAlpha = this.faded("wires", id) ? 0.15 : 0.8;
      if (!trail?.wires.includes(id)) this.paintWire(context, wire, wire.gate, 0);
    });
    for (const id of trail?.wires ?? []) {
      context.globalAlpha = 1;
      this.paintWire(context, this.scene.wires[id], trail.gate, this.style.emphasis);
    }
    context.restore();
  }

  paintWire(context, { line, head }, gate, emphasis) {
    context.strokeStyle = context.fillStyle = this.colour(gate);
    context.lineWidth = this.style.gates[gate].width + emphasis;
    context.setLineDash(this.style.gates[gate].dash);
    context.stroke(new Path2D(line));
    context.fill(new Path2D(head));
  }

  paintBox(context, box, id) {
    const trail = this.trails[this.trail];
    const outline = (margin) => {
      context.beginPath();
      const [width, height] = [box.width + 2 * margin, box.height + 2 * margin];
      context.roundRect(box.x - margin, box.y - margin, width, height, box.radius + margin);
    };
    context.save();
    context.globalAlpha = this.faded("boxes", id) ? 0.3 : 1;
    outline(0);
    context.fillStyle = this.colour(box.fill);
    context.fill();
    const onTrail = trail?.boxes.includes(id);
    context.strokeStyle = this.colour(onTrail ? trail.gate : box.stroke);
    context.lineWidth = onTrail ? this.style.emphasis : 1.3;
    context.setLineDash(box.dash);
    context.stroke();
    if (id === this.box) {
      outline(3);
      context.setLineDash([]);
      context.strokeStyle = this.colour("ink");
      context.stroke();
    }
    box.lines.forEach((line) => this.paintLine(context, line));
    context.restore();
  }

  paintLine(context, { text, x, y, size, bold, colour, room }) {
    context.font = `${bold ? "bold " : ""}${size}px ${this.style.font}`;
    context.fillStyle = this.colour(colour);
    context.textAlign = "left";
    context.textBaseline = "alphabetic";
    context.fillText(text, x, y, room);
  }

  close() {
    this.themeWatch.disconnect();
    this.network.destroy();
  }
}
