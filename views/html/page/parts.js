// What all sections use. Text from the trace only ever becomes a text node, never markup.
const byId = (id) => document.getElementById(id);

// A long list comes as a table that names its fields once. See json.h.
function withObjects(part) {
  if (part === null || typeof part !== "object") return part;
  if (part.fields) return part.cells.map((row) => Object.fromEntries(row.map((cell, at) => [part.fields[at], cell])));
  for (const key of Object.keys(part)) part[key] = withObjects(part[key]);
  return part;
}
const data = withObjects(JSON.parse(byId("data").textContent));

// In the order of CodeKind.
const KINDS = [
  {label: "native", hue: 212, saturation: 70},
  {label: "Python", hue: 145, saturation: 44},
  {label: "library", hue: 42, saturation: 78},
  {label: "MPI", hue: 4, saturation: 74},
  {label: "off CPU", hue: 265, saturation: 30},
];
const MPI = 3, OFF_CPU = 4;
const MUTED = "#dde1e7", MATCH = "#f58cf0";
const kindColour = (kind) => `hsl(${KINDS[kind].hue} ${KINDS[kind].saturation}% 60%)`;

const hashOf = (text) => [...text].reduce((sum, letter) => (sum * 31 + letter.codePointAt(0)) % 9973, 0);
const names = data.names.map(({text, kind, source}) => {
  const hash = hashOf(text);
  return {
    text, kind, source,
    short: text.replace(/^(\w+::)+(?=\w+::)/, ""),
    colour: `hsl(${KINDS[kind].hue - 7 + (hash % 14)} ${KINDS[kind].saturation}% ${72 + (hash % 13)}%)`,
  };
});

const search = {
  text: "",
  listeners: [],
  matches(text) { return text.toLowerCase().includes(this.text); },
  set(text) {
    if (byId("search").value !== text) byId("search").value = text;
    this.text = text.trim().toLowerCase();
    for (const name of names) name.found = this.matches(name.text);
    for (const listener of this.listeners) listener();
  },
};
const colourOf = (name) => (!search.text ? name.colour : name.found ? MATCH : MUTED);

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}
const swatch = (kind) => element("i", {className: "swatch", style: `background:${kindColour(kind)}`});
const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);
const most = (items, value) => items.reduce((best, item) => Math.max(best, value(item)), 0);
const largestBy = (rows, key) => rows.reduce((best, row) => (!best || row[key] > best[key] ? row : best), null);
const searchLink = (text) => element("b", {className: "name", onclick: () => search.set(text)}, text);

const number = (value) => value.toLocaleString("en-US");
const countOf = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
const percent = (part, whole) => `${(whole ? (100 * part) / whole : 0).toFixed(1)}%`;

function scaled(value, base, units) {
  let unit = 0;
  for (; value >= base && unit < units.length - 1; unit++) value /= base;
  return `${value.toFixed(unit === 0 || value >= 100 ? 0 : value >= 10 ? 1 : 2)} ${units[unit]}`;
}
const duration = (nanoseconds) => scaled(nanoseconds, 1000, ["ns", "µs", "ms", "s"]);
// The timeline's data count from its left edge. People see the times that -r takes.
const LEFT_EDGE = Math.max(data.timeline.begin - data.timeline.zero, 0);
const moment = (time) => duration(LEFT_EDGE + time);
const bytes = (count) => scaled(count, 1024, ["B", "KB", "MB", "GB", "TB"]);

const tip = {
  node: byId("tip"),
  show(...lines) {
    this.node.replaceChildren(...lines.filter(Boolean).map((line) => element("div", {}, line)));
    this.node.hidden = false;
  },
  hide() { this.node.hidden = true; },
  attach(node, ...lines) {
    return Object.assign(node, {onmouseenter: () => this.show(...lines), onmouseleave: () => this.hide()});
  },
};
addEventListener("mousemove", ({clientX, clientY}) => {
  const {offsetWidth, offsetHeight, style} = tip.node;
  style.left = `${Math.max(0, Math.min(clientX + 14, innerWidth - offsetWidth - 24))}px`;
  style.top = `${clientY + offsetHeight + 24 > innerHeight ? clientY - offsetHeight - 8 : clientY + 18}px`;
});

// The columns of a table. `key` names a field of its rows.
const column = {
  number: (title, key) => ({title, key, cell: (row) => (row[key] < 0 ? "" : number(row[key]))}),
  time: (title, key) => ({title, key, cell: (row) => duration(row[key])}),
  share: (title, key, whole) => ({...column.time(title, key), whole}),
  percent: (title, key, whole) => ({title, key, cell: (row) => percent(row[key], whole)}),
  text: (title, key) => ({title, key, isText: true, cell: (row) => row[key]}),
  // For rows that are made from an entry of `names`.
  name: (title) => ({
    ...column.text(title, "text"),
    cell: ({text, kind, source}) => element("span", {}, swatch(kind),
        element("span", {className: "name", onclick: () => search.set(text)}, text),
        element("small", {title: source}, source.replace(/.*\//, ""))),
  }),
};

// It shows the rows that match the search, without `sortedBy` at first in their own order. `count`
// includes those that are not in the page.
function table(columns, rows, {sortedBy, count = rows.length, shown = 10}) {
  const body = element("tbody", {});
  const more = element("button", {onclick() { shown *= 5; draw(); }});
  const note = element("p", {className: "folded"});
  let order = columns.find(({key}) => key === sortedBy), descending = true;
  const classOf = ({isText, isNarrow}) => (!isText ? "" : isNarrow ? "word" : "text");
  const heads = columns.map((each) => element("th", {className: classOf(each)},
      element("button", {
        onclick() {
          descending = order === each ? !descending : !each.isText;
          order = each;
          draw();
        },
      }, each.title)));

  function cell(row, each) {
    const node = element("td", {className: each.whole ? "share" : classOf(each)}, each.cell(row));
    if (each.whole) node.style.setProperty("--share", percent(row[each.key], each.whole));
    return node;
  }

  function draw() {
    const key = order?.key, sign = descending ? -1 : 1;
    const texts = columns.filter(({isText}) => isText);
    const found = rows.filter((row) => !texts.length || texts.some((each) => search.matches(`${row[each.key] ?? ""}`)));
    found.sort((a, b) => (a[key] < b[key] ? -sign : a[key] > b[key] ? sign : 0));
    heads.forEach((head, at) => {
      head.ariaSort = columns[at] !== order ? null : descending ? "descending" : "ascending";
    });
    body.replaceChildren(...found.slice(0, shown).map((row) =>
      element("tr", {}, ...columns.map((each) => cell(row, each)))));
    more.hidden = found.length <= shown;
    more.textContent = `Show more (${number(found.length)} in all)`;
    note.textContent = (found.length ? "" : search.text ? "No row matches the search. " : "None. ") +
        (count > rows.length ? `Left out of this page: ${countOf(count - rows.length, "smaller row")}.` : "");
  }

  search.listeners.push(draw);
  draw();
  return element("div", {className: "table"},
      element("table", {}, element("thead", {}, element("tr", {}, ...heads)), body), more, note);
}
