"use strict";
// Zooms the map of an HTML report. The whole map and each finding's close-up are drawn in advance; any other range
// is drawn here, from planes: pages that repeat at a pitch, each with the same strips.
(() => {
  const section = document.querySelector("section.map");
  const rows = JSON.parse(section.dataset.rows);
  const extent = Number(section.dataset.extent);
  const left = Number(section.dataset.left);
  const width = Number(section.dataset.width);
  const canvas = section.querySelector("figure.zoomed svg");
  const status = section.querySelector("output");
  const barHeight = 26;
  let shown = null;
  let drag = null;

  const number = (value) => value.toLocaleString("en-US");
  const pixels = (bytes) => (bytes * width) / shown.size;
  const xOf = (offset) => left + pixels(Math.min(Math.max(offset - shown.begin, 0), shown.size));

  function add(tag, attributes, text, parent = canvas) {
    const element = document.createElementNS(canvas.namespaceURI, tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.textContent = text ?? "";
    return parent.appendChild(element);
  }

  function label(x, y, text, attributes = {}) {
    add("text", { x, y, "font-size": 11, "pointer-events": "none", fill: "var(--text)", ...attributes }, text);
  }

  // The first caption that fits stands inside.
  function box(begin, end, y, height, paint, tip, captions = []) {
    if (end <= shown.begin || begin >= shown.begin + shown.size) return;
    const x = xOf(begin);
    const across = xOf(end) - x;
    const rect = add("rect", { x, y, height, width: across > 3 ? across - 1 : Math.max(across, 1), fill: paint.colour });
    add("title", {}, `${tip}\nBytes ${number(begin)} to ${number(end - 1)}`, rect);
    const caption = captions.find((text) => text.length * 7 + 4 < across);
    if (caption && height >= 12)
      label(x + across / 2, y + height / 2 + 4, caption, { "text-anchor": "middle", fill: paint.text ?? "#101418" });
  }

  function eachVisible(begin, pitch, count, action) {
    const last = Math.min(count, Math.ceil((shown.begin + shown.size - begin) / pitch));
    for (let index = Math.max(0, Math.floor((shown.begin - begin) / pitch)); index < last; ++index)
      action(index, begin + index * pitch);
  }

  // Goes down the axes for as long as an index is wide enough to see.
  function drawStrip(strip, begin, size, y, block, path, level = 0) {
    const axis = strip.axes[level];
    if (!axis || pixels(axis.stride) < 8) {
      const tip = `Layer ${strip.layer}, ${strip.name}\n${path.join(", ")}`;
      const short = path.at(-1).split(" ").at(-1);
      // Strips that interleave within what is left share its height.
      const hasGaps = strip.axes.slice(0, level).reduce((bytes, outer) => bytes / outer.count, strip.bytes) < size;
      const height = hasGaps ? barHeight / strip.lanes : barHeight;
      box(begin, begin + size, y + (hasGaps ? strip.lane * height : 0), height, strip, tip,
          [`${strip.name} ${path.join(", ")}`, path.at(-1), short]);
      return;
    }
    const inner = size - (axis.count - 1) * axis.stride;
    const first = axis.name === "kernel block" ? block * axis.count : 0;
    eachVisible(begin, axis.stride, axis.count, (index, at) =>
      drawStrip(strip, at, inner, y, block, [...path, `${axis.name} ${number(first + index)}`], level + 1));
  }

  function drawPlane(plane, y) {
    const end = plane.begin + plane.pitch * plane.blocks;
    const gap = { colour: plane.gapColour };
    if (pixels(plane.pitch) >= 4) {
      eachVisible(plane.begin, plane.pitch, plane.blocks, (block, at) => {
        let reached = 0;
        for (const strip of [...plane.strips, { offset: plane.pitch }]) {
          if (strip.offset > reached)
            box(at + reached, at + strip.offset, y, barHeight, gap, `${plane.gap}\n${plane.noun} ${number(block)}`, [plane.gap]);
          if (strip.extent) drawStrip(strip, at + strip.offset, strip.extent, y, block, [`${plane.noun} ${number(block)}`]);
          reached = Math.max(reached, strip.offset + strip.extent);
        }
      });
      return;
    }
    // Blocks too narrow to see become a band, its height split by each strip's share of the bytes.
    box(plane.begin, end, y, barHeight, gap, plane.gap);
    for (const strip of plane.strips) {
      const height = (barHeight * strip.bytes) / plane.pitch;
      box(plane.begin, end, y, height, strip, `Layer ${strip.layer}, ${strip.name}\n${plane.counted}`,
          [`${strip.name} · ${plane.counted}`, strip.name]);
      y += height;
    }
  }

  function drawRuler() {
    const step = 2 ** Math.ceil(Math.log2(shown.size / 6));
    add("rect", { x: left, y: 22, width, height: 1, fill: "var(--rule)" });
    for (let at = Math.ceil(shown.begin / step) * step; at < shown.begin + shown.size; at += step) {
      add("rect", { x: xOf(at), y: 8, width: 1, height: 14, fill: "var(--muted)" });
      if (xOf(at) < left + width - 100) label(xOf(at) + 4, 17, number(at), { fill: "var(--muted)" });
    }
  }

  function draw() {
    canvas.replaceChildren();
    drawRuler();
    let y = 32;
    for (const row of rows) {
      label(16, y + 12, row.name, { "font-weight": "bold", "font-size": 13 });
      for (const mark of row.marks) box(mark.begin, mark.end, y, 14, mark, mark.name || row.name);
      y += 18;
      for (const lane of row.lanes) {
        label(28, y + 11, lane.name.length > 22 ? `${lane.name.slice(0, 21)}…` : lane.name);
        label(28, y + 24, lane.kind, { fill: "var(--muted)" });
        for (const plane of lane.planes) drawPlane(plane, y);
        y += barHeight + 3;
      }
      if (row.note) label(left, (y += 12), row.note, { fill: "var(--error)" });
      y += 12;
    }
    canvas.setAttribute("viewBox", `0 0 ${section.dataset.page} ${y}`);
  }

  function show(begin, size) {
    size = Math.min(Math.max(Math.round(size), 32), extent);
    begin = Math.min(Math.max(Math.round(begin), 0), extent - size);
    shown = size < extent ? { begin, size } : null;
    section.classList.toggle("is-zoomed", shown !== null);
    section.classList.toggle("is-whole", shown === null);
    status.textContent = shown ? `Bytes ${number(begin)} to ${number(begin + size - 1)}` : "";
    if (shown) draw();
  }

  function visibleRange() {
    const focus = section.classList.contains("is-whole") ? null : section.querySelector("figure.focus:target");
    return shown ?? { begin: Number(focus?.dataset.begin ?? 0), size: Number(focus?.dataset.size ?? extent) };
  }

  function zoom(factor, share = 0.5) {
    const { begin, size } = visibleRange();
    const next = Math.max(size / factor, 32);
    show(begin + (size - next) * share, next);
  }

  // How far along the ruler the pointer is. Every figure of the map is as wide as the page.
  function shareAt(event) {
    const bounds = [...section.querySelectorAll("svg")].map((svg) => svg.getBoundingClientRect()).find((box) => box.width);
    return (((event.clientX - bounds.left) * section.dataset.page) / bounds.width - left) / width;
  }

  const pan = (share) => shown && show(shown.begin + shown.size * share, shown.size);
  const actions = { "+": () => zoom(4), "=": () => zoom(4), "-": () => zoom(1 / 4), 0: () => show(0, extent),
                    ArrowLeft: () => pan(-0.25), ArrowRight: () => pan(0.25) };
  const zoomAt = (event, factor) => zoom(factor, Math.min(Math.max(shareAt(event), 0), 1));

  section.querySelector("nav").hidden = false;
  for (const button of section.querySelectorAll("button")) button.addEventListener("click", actions[button.value]);
  section.addEventListener("keydown", (event) => event.ctrlKey || event.metaKey || event.altKey || actions[event.key]?.());
  section.addEventListener("dblclick", (event) => event.target.closest("nav") || zoomAt(event, 4));
  section.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoomAt(event, 2 ** (-Math.min(Math.max(event.deltaY, -100), 100) / 100));
  }, { passive: false });
  canvas.addEventListener("pointerdown", (event) => (drag = shown && { share: shareAt(event), begin: shown.begin }));
  addEventListener("pointermove", (event) => {
    if (drag && shown) show(drag.begin + (drag.share - shareAt(event)) * shown.size, shown.size);
  });
  addEventListener("pointerup", () => (drag = null));
  // A link to a finding's close-up takes over from whatever zoom there was.
  addEventListener("click", (event) => {
    if (!event.target.closest("a[href^='#map']")) return;
    show(0, extent);
    section.classList.remove("is-whole");
  });
})();
