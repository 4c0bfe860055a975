// What all pages share: their address, their folds, their tables, and saving what is shown.
const element = id => document.getElementById(id);
const sum = values => values.reduce((total, value) => total + value, 0);
const mean = values => sum(values) / values.length;
// All text goes in as textContent, so that none of it can be markup.
const made = (tag, textContent = "", className = "") => Object.assign(document.createElement(tag), { textContent, className });
const cell = (row, text, style) => row.appendChild(made("td", text, style));
function shape(tag, attributes, textContent = "") {
  const node = Object.assign(document.createElementNS("http://www.w3.org/2000/svg", tag), { textContent });
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}
// `start` and `length` are shares of the cell's width.
function bar(start, length, colour) {
  const span = made("span", "", "bar");
  span.style.cssText = `margin-left: ${100 * start}%; width: ${100 * length}%; background: ${colour}`;
  return span;
}

// A page's view is in its address, so that a link, a reload and the Back button all lead to the same one.
// MLflow shows a page in a frame in which the address can't change, and a link within it is not followed.
function setAddress(place, how = "replaceState") {
  try { history[how](null, "", place); } catch {}
}
function reveal(target) {
  for (let fold = target?.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
  target?.scrollIntoView();
}
function visit(place) {
  reveal(element(place.slice(1)));
  dispatchEvent(new CustomEvent("visit", { detail: place }));
}
for (const moment of ["hashchange", "pageshow"]) addEventListener(moment, () => visit(location.hash));
addEventListener("beforeprint", () => document.querySelectorAll(".fold").forEach(fold => fold.open = true));

function showAllRows(exhibit) {
  for (const row of exhibit.querySelector("tbody").rows) row.hidden = false;
  exhibit.querySelector(".more")?.remove();
}

// Numbers go by their size, names as people sort them, and empty cells last. The saved files follow.
function sortTable(heading) {
  const exhibit = heading.closest(".exhibit"), body = exhibit.querySelector("tbody"), before = [...body.rows];
  const way = heading.ariaSort === "ascending" ? -1 : 1, visibleCount = before.filter(row => !row.hidden).length;
  for (const other of heading.parentElement.cells) other.ariaSort = null;
  heading.ariaSort = way > 0 ? "ascending" : "descending";
  const text = row => row.cells[heading.cellIndex].textContent, isEmpty = row => ["", "-"].includes(text(row));
  const size = row => parseFloat(text(row).replace(/,/g, "").replace(/^< /, "")) * (text(row).startsWith("<") ? 0.99 : 1);
  const names = new Intl.Collator("en", { numeric: true });
  const compare = (a, b) => heading.matches(".number") ? size(a) - size(b) : names.compare(text(a), text(b));
  const order = [...before.keys()].sort((a, b) => isEmpty(before[a]) - isEmpty(before[b]) || way * compare(before[a], before[b]) || 0);
  order.forEach((position, place) => body.appendChild(before[position]).hidden = place >= visibleCount);
  for (const link of exhibit.querySelectorAll("a[download]")) {
    // Each file has one line for each row, after those of its head.
    const [type, content] = link.href.split(","), lines = atob(content).split("\n");
    const first = link.download.endsWith(".tex") ? lines.indexOf("\\midrule") + 1 : 1;
    lines.splice(first, order.length, ...order.map(position => lines[first + position]));
    link.href = `${type},${btoa(lines.join("\n"))}`;
  }
}

// Copies a view as it is laid out into plain SVG: its colours, its text and its drawings.
function asSvg(view) {
  const frame = view.getBoundingClientRect(), parts = [];
  const place = box => ({ x: box.x - frame.x, y: box.y - frame.y, width: box.width, height: box.height });
  let right = 0;
  function copyText(node, style, start, end) {
    const range = new Range();
    range.setStart(node, start);
    range.setEnd(node, end);
    // Of a text that is broken over lines, the first line is copied here, and the rest after it.
    while (range.endOffset > start + 1 && (range.getClientRects().length > 1 || String(range).endsWith(" "))) range.setEnd(node, range.endOffset - 1);
    const { x, y, width, height } = place(range.getBoundingClientRect());
    const font = { "font-family": style.fontFamily, "font-size": style.fontSize, "font-weight": style.fontWeight, "font-style": style.fontStyle };
    if (width) parts.push(shape("text", { x, y: y + 0.8 * height, textLength: width, fill: style.color, "text-decoration": style.textDecorationLine, ...font }, String(range)));
    right = Math.max(right, x + width);
    const next = range.endOffset + (node.data[range.endOffset] === " ");
    if (next < end) copyText(node, style, next, end);
  }
  function copy(node) {
    if (!node.checkVisibility() || node.matches(".save, .unsaved")) return;
    const style = getComputedStyle(node), box = place(node.getBoundingClientRect());
    const [red, green, blue, opacity = 1] = style.backgroundColor.match(/[\d.]+/g).map(Number);
    if (opacity) parts.push(shape("rect", { ...box, fill: `rgb(${red},${green},${blue})`, "fill-opacity": opacity }));
    if (opacity || node.matches("svg, canvas")) right = Math.max(right, box.x + box.width);
    if (node.matches("canvas")) parts.push(shape("image", { ...box, href: node.toDataURL() }));
    if (node.matches("svg")) {
      const drawing = node.cloneNode(true);
      for (const use of drawing.querySelectorAll("use")) use.replaceWith(element(use.getAttribute("href").slice(1)).cloneNode(true));
      for (const [name, value] of Object.entries(box)) drawing.setAttribute(name, value);
      return void parts.push(drawing);
    }
    for (const child of node.childNodes) {
      if (child instanceof Element) copy(child);
      else if (child instanceof Text) for (const run of child.data.matchAll(/\S+( \S+)*/g)) copyText(child, style, run.index, run.index + run[0].length);
    }
  }
  copy(view);
  const width = Math.ceil(right) + 16, height = Math.ceil(frame.height) + 16;
  const svg = shape("svg", { width, height, viewBox: `-8 -8 ${width} ${height}` });
  svg.append(shape("rect", { x: -8, y: -8, width, height, fill: "#fff" }), ...parts);
  return `data:image/svg+xml;charset=utf-8,${encodeURIComponent(new XMLSerializer().serializeToString(svg))}`;
}

// A view's caption says what it shows and of whom, and so names its file.
async function saveView(view, suffix) {
  let href = asSvg(view);
  if (suffix === "png") {
    const image = Object.assign(new Image(), { src: href });
    await image.decode();
    // Browsers refuse a canvas that is much longer.
    const scale = Math.min(3, 16000 / image.height);
    const canvas = Object.assign(made("canvas"), { width: scale * image.width, height: scale * image.height });
    canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
    href = canvas.toDataURL();
  }
  const name = view.querySelector("figcaption").textContent.replace(/[\s\\/:*?"'<>|]+/g, " ").trim().slice(0, 150);
  Object.assign(made("a"), { href, download: `${name}.${suffix}` }).click();
}

function savingButtons() {
  const buttons = made("span", "Save as", "save");
  for (const suffix of ["SVG", "PNG"]) buttons.append(" ", made("button", suffix));
  return buttons;
}
function newView(caption, ...content) {
  const view = made("figure", "", "view");
  view.append(made("figcaption", caption), ...content, savingButtons());
  return view;
}
addEventListener("DOMContentLoaded", () => document.querySelectorAll(".view:not(:has(> .save))").forEach(view => view.append(savingButtons())));

addEventListener("click", event => {
  const target = event.target, place = target.closest("a[href^='#']")?.getAttribute("href");
  if (target.matches(".exhibit th button")) sortTable(target.parentElement);
  if (target.matches(".exhibit .more")) showAllRows(target.closest(".exhibit"));
  if (target.matches(".view > .save button")) saveView(target.closest(".view"), target.textContent.toLowerCase());
  if (!place) return;
  event.preventDefault();
  setAddress(place, "pushState");
  visit(place);
});
