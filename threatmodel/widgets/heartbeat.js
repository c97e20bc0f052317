const BEAT = 2000;
const PATIENCE = 8000;
const LOST =
  "The connection is lost. Nothing that you do here is applied or saved. Start the server again " +
  "and open its address: the simulator's draft is kept up to this moment.";
const SILENT =
  "Python is not answering: it is still working, or it has stopped. What is shown may be out of " +
  "date. If this stays, reload the page or run the cell again. The simulator's draft is kept.";

export default {
  render({ model, el }) {
    const notice = el.appendChild(document.createElement("p"));
    notice.role = "alert";
    let askedAt = null;
    let beats = 0;

    const say = (words) => {
      if (notice.textContent !== words) notice.textContent = words;
      el.closest(".tm-widget")?.classList.toggle("tm-lost", words === LOST);
    };
    const serverIsGone = () =>
      location.protocol.startsWith("http") &&
      fetch("/favicon.ico", { cache: "no-store" }).then(() => false, () => true);
    const beat = async () => {
      if (document.hidden || !el.isConnected) return;
      if (askedAt === null) {
        askedAt = Date.now();
        return model.send({});
      }
      // A question is lost with its connection, so it is repeated in case there is a new one.
      if (++beats % 5 === 0) model.send({});
      const gone = await serverIsGone();
      if (askedAt !== null) say(gone ? LOST : Date.now() - askedAt > PATIENCE ? SILENT : "");
    };

    model.on("msg:custom", () => {
      askedAt = null;
      say("");
    });
    const timer = setInterval(beat, BEAT);
    return () => clearInterval(timer);
  },
};
