// Shows markup that Python has made safe, and tells Python which of its links was chosen.
export default {
  initialize({ model }) {
    let parts = [];
    model.on("msg:custom", ({ file, last }, buffers) => {
      if (!file) return;
      parts.push(...buffers);
      if (!last) return;
      const href = URL.createObjectURL(new Blob(parts, { type: "text/csv" }));
      parts = [];
      Object.assign(document.createElement("a"), { href, download: file }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
    });
  },

  render({ model, el }) {
    const links = () => [...el.querySelectorAll("[data-go]")];
    const keyOf = (link) => link?.dataset?.key ?? link?.textContent;

    const show = () => {
      const focused = el.contains(document.activeElement) && keyOf(document.activeElement);
      el.innerHTML = model.get("value");
      el.classList.remove("tm-waiting");
      for (const [selector, numbers] of Object.entries(model.get("marks"))) {
        el.querySelectorAll(selector).forEach((mark, at) => {
          if (at >= numbers.length) return;
          mark.closest("svg")?.setAttribute("role", "group");
          mark.setAttribute("role", "button");
          [mark.tabIndex, mark.dataset.go] = [0, numbers[at]];
        });
      }
      if (focused) links().find((link) => keyOf(link) === focused)?.focus({ preventScroll: true });
    };
    const go = (event) => {
      const link = event.target.closest("[data-go]");
      // A second click would land on whatever the first one brought up.
      if (!link || event.detail > 1) return;
      if (link.tagName === "TR" && !getSelection().isCollapsed) return;
      event.preventDefault();
      el.classList.add("tm-waiting");
      model.send({ go: Number(link.dataset.go) });
    };
    const told = ({ done, reveal }) => {
      if (done) el.classList.remove("tm-waiting");
      if (reveal) setTimeout(() => el.closest(reveal)?.scrollIntoView({ block: "nearest" }), 100);
    };

    el.dataset.lmSuppressShortcuts = "true";
    el.addEventListener("click", go);
    el.addEventListener("keydown", (event) => ["Enter", " "].includes(event.key) && go(event));
    model.on("change:value change:marks", show);
    model.on("msg:custom", told);
    show();
  },
};
