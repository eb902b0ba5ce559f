// Uses an HTML report as a reader would, and leaves what it saw on the body for test_viewers.py.
(() => {
  const seen = { figures: [], errors: [] };
  addEventListener("error", (event) => seen.errors.push(event.message));
  const map = document.querySelector("section.map");
  const look = () =>
    seen.figures.push([...map.querySelectorAll("figure")].filter((each) => each.offsetHeight).map((each) => each.className).join());
  const press = (title) => [...map.querySelectorAll("button")].find((each) => each.textContent === title).click();
  const followFinding = () => document.querySelector("article a").click();

  look();
  followFinding();
  look();
  press("Zoom in");
  look();
  press("Fit");
  look();
  press("Zoom in");
  seen.middle = map.querySelector("output").textContent;
  map.dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowRight" }));
  seen.panned = map.querySelector("output").textContent;
  press("Fit");
  for (let step = 0; step < 15; ++step)
    map.dispatchEvent(new WheelEvent("wheel", { deltaY: -100, ctrlKey: true, clientX: 0, cancelable: true }));
  look();
  seen.tooltips = [...map.querySelectorAll(".zoomed title")].map((each) => each.textContent);
  followFinding();
  look();
  seen.title = document.title;
  seen.images = document.images.length;
  document.body.dataset.seen = JSON.stringify(seen);
})();
