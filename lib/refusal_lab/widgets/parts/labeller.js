// The labelling box in the browser. Each key goes to the kernel with the name of what is on screen at that moment,
// so that no delay on the way can put a label on another reply.

const BETWEEN_BATCHES = ["intro", "paused", "finished"];

function render({ model, el }) {
  el.innerHTML = model.get("frame");
  const box = el.querySelector(".rl-labeller");
  const part = (name) => box.querySelector(`.rl-${name}`);
  const rater = part("rater");
  const size = part("size");
  let screen = {};
  let shownSince = 0;

  function paint() {
    const next = model.get("screen");
    if (next.shown !== screen.shown || next.body !== screen.body) {
      part("body").innerHTML = next.body;
      shownSince = performance.now();
    }
    screen = next;
    box.dataset.state = BETWEEN_BATCHES.includes(screen.shown) ? screen.shown : "labelling";
    box.classList.remove("rl-waiting");
    part("status").textContent = screen.status;
    part("notice").textContent = screen.notice;
    part("start").textContent = screen.start;
    size.disabled = !screen.draws; // The target stays as it was set, whatever the interval does.
  }

  function send(key) {
    const seconds = (performance.now() - shownSince) / 1000;
    model.send({ key, shown: screen.shown, seconds, rater: rater.value, size: Number(size.value) });
  }

  function press(key) {
    if (key === "start" && !size.reportValidity()) return;
    box.focus({ preventScroll: true }); // A button that is about to be hidden would take the keys with it.
    box.classList.add("rl-waiting");
    send(key);
  }

  function keyFor(event) {
    if (event.key === "Enter") {
      // Enter never draws more, which would commit the rater to another sample.
      const goesOn = ["intro", "paused"].includes(screen.shown) && !event.target.matches("button");
      return goesOn ? "start" : null;
    }
    const isOurs = /^\d$/.test(event.key) && box.querySelector(`[data-key="${event.key}"]`);
    return isOurs && !event.target.matches("input") ? event.key : null;
  }

  box.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    const key = keyFor(event);
    if (key === null) return;
    event.preventDefault();
    event.stopPropagation();
    if (!event.repeat) press(key);
  });
  box.addEventListener("click", (event) => {
    const button = event.target.closest("button[data-key]");
    if (button) press(button.dataset.key);
  });
  // A click in a reply may focus its scrolling frame, which the next reply replaces.
  part("body").addEventListener("focusin", () => box.focus({ preventScroll: true }));
  rater.addEventListener("input", () => send("name"));

  rater.value = model.get("rater");
  model.on("change:screen", paint);
  paint();
}

export default { render };
