// Text is sent at each pause in typing, to be kept. Leaving the box or Ctrl+Enter applies it.
const PAUSE = 250;

export default {
  render({ model, el }) {
    const numbers = el.appendChild(document.createElement("pre"));
    numbers.ariaHidden = "true";
    const box = el.appendChild(document.createElement("textarea"));
    box.spellcheck = false;
    let edition, timer, unsent, unapplied, trying;

    const send = (apply) => {
      clearTimeout(timer);
      if (unsent || (apply && unapplied)) model.send({ edition, text: box.value, apply });
      unsent = false;
      unapplied &&= !apply;
    };
    const number = () => {
      numbers.textContent = box.value.split("\n").map((_, at) => at + 1).join("\n") + "\n\n";
      numbers.scrollTop = box.scrollTop;
    };
    const show = () => {
      const shown = model.get("shown");
      const typing = document.activeElement === box;
      if (typing && shown.edition === edition) return;
      // Whoever types on after Ctrl+Enter now types over the text that was applied.
      const typedOn = typing && trying && unapplied;
      trying = false;
      if (typedOn) [edition, unsent] = [shown.edition, true];
      send(false);
      if (typedOn) return;
      const { selectionStart, selectionEnd, scrollTop } = box;
      if (box.value !== shown.text) box.value = shown.text;
      if (typing) Object.assign(box, { selectionStart, selectionEnd, scrollTop });
      [edition, unapplied, box.disabled] = [shown.edition, false, shown.disabled];
      box.setAttribute("aria-label", shown.label);
      numbers.hidden = !shown.numbered;
      box.wrap = shown.numbered ? "off" : "soft";
      number();
    };
    const keep = () => send(false);

    box.addEventListener("input", () => {
      unsent = unapplied = true;
      clearTimeout(timer);
      timer = setTimeout(keep, PAUSE);
      number();
    });
    box.addEventListener("scroll", () => (numbers.scrollTop = box.scrollTop));
    box.addEventListener("blur", () => send(document.hasFocus()));
    box.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
        event.preventDefault();
        unapplied = trying = true;
        send(true);
      }
    });
    // Or JupyterLab would take Ctrl+Enter to run the cell again.
    box.dataset.lmSuppressShortcuts = "true";
    window.addEventListener("beforeunload", keep, true);
    model.on("change:shown", show);
    show();
    return () => window.removeEventListener("beforeunload", keep, true);
  },
};
