// Regions, memory and the other topics: a section of tables for each, and tracks for the timeline.
const TOPIC_FORMATS = {
  number: (value) => number(value),
  ordinal: String,
  time: (value) => (value < 0 ? `−${duration(-value)}` : duration(value)),
  bytes: (value) => (value < 0 ? `−${bytes(-value)}` : bytes(value)),
  percent: (value) => `${value.toFixed(1)}%`,
  rate: (value) => `${bytes(value)}/s`,
  real: (value) => (Number.isInteger(value) && Math.abs(value) < 1e15 ? number(value) : String(+value.toPrecision(6))),
  timestamp: (value) => duration(Math.max(value - data.timeline.begin, 0)),
};

// The callers are faint, so that the eye finds the function itself.
function pathCell(text) {
  const cut = text.lastIndexOf(" > ") + 1, last = text.slice(cut && cut + 2);
  return element("span", {}, element("span", {className: "callers"}, text.slice(0, cut && cut + 2)),
      element("span", {className: "name", onclick: () => search.set(last)}, last));
}

function topicTable({columns, rows, count}) {
  const described = columns.map(([title, kind, hasGauge], key) => ({
    title, key,
    isText: ["text", "path", "file"].includes(kind),
    whole: hasGauge && most(rows, (row) => row[key]),
    cell({[key]: value}) {
      if (value === null) return "";
      if (kind === "file") return element("span", {title: value}, value.replace(/.*\//, ""));
      if (typeof value === "string") return kind === "path" ? pathCell(value) : value;
      return (TOPIC_FORMATS[kind] ?? String)(value);
    },
  }));
  return table(described, rows, {count, shown: 12});
}

function showTopics() {
  for (const {name, title, about, warnings, notes, tables} of data.topics) {
    const panes = tables.map(topicTable);
    const choose = (chosen) => tabs.forEach((tab, at) => {
      tab.ariaSelected = at === chosen;
      panes[at].hidden = at !== chosen;
    });
    const tabs = tables.map((each, at) =>
      element("button", {role: "tab", onclick: () => choose(at)}, each.title));
    const section = element("section", {id: `topic-${name}`, className: "topic"},
        element("div", {className: "heading"}, element("h2", {}, title), element("p", {}, about)),
        ...warnings.map((text) => element("p", {className: "warning"}, text)),
        element("div", {className: "tabs", role: "tablist"}, ...tabs), ...panes,
        ...notes.map((text) => element("p", {className: "folded note"}, text)));
    section.dataset.name = title;
    choose(0);
    byId("functions").before(section);
  }
}

// Each of these draws itself below a lane of the timeline. `frame` maps times to the canvas.

function markTrack({label, marks}) {
  const ROW = 15, byText = new Map();
  const nameOf = (text) => byText.get(text) ??
      byText.set(text, {text, colour: `hsl(${150 + (hashOf(text) % 190)} 46% 76%)`}).get(text);
  const rows = most(marks, ([, , row]) => row + 1);
  const all = marks.map(([start, time, row, text, details]) =>
    ({start, time, row: row < 0 ? rows : row, isInstant: row < 0, name: nameOf(text), details}));
  const paintOf = ({name}) => (!search.text ? name.colour : search.matches(name.text) ? MATCH : MUTED);
  return {
    label,
    height: most(all, ({row}) => row + 1) * ROW + 3,
    draw({pen, xOf, inView, write, left, width, accent}, top) {
      for (const mark of all.filter(inView)) {
        const x = Math.max(xOf(mark.start), left), y = top + mark.row * ROW;
        const room = Math.min(xOf(mark.start + mark.time), width) - x;
        pen.fillStyle = mark.isInstant && !search.text ? accent : paintOf(mark);
        if (mark.isInstant) {
          pen.fill(new Path2D(`M${x} ${y + 2}l4 10h-8z`));
          continue;
        }
        pen.fillRect(x, y, room > 3 ? room - 0.7 : Math.max(room, 1), ROW - 1);
        if (room < 32) continue;
        pen.fillStyle = "#1c2430";
        write(mark.name.text, x + 3, y + ROW / 2, room - 6);
      }
    },
    find(time, y, pixel) {
      const within = (slack) => all.find((mark) => mark.row === Math.floor(y / ROW) &&
          time >= mark.start - slack && time <= mark.start + mark.time + slack);
      const mark = within(0) ?? within(4 * pixel);
      return mark && {
        interval: !mark.isInstant && mark,
        lines: [mark.name.text, `${mark.isInstant ? "" : `${duration(mark.time)}, `}at ${duration(mark.start)}`,
          mark.details],
      };
    },
  };
}

function counterTrack({label, inBytes, bins}) {
  const HEIGHT = 30, text = TOPIC_FORMATS[inBytes ? "bytes" : "real"];
  const all = bins.map(([start, latest, least = latest, peak = latest], at) =>
    ({start, time: (bins[at + 1]?.[0] ?? data.timeline.duration) - start, latest, least, peak}));
  const high = most(all, ({peak}) => peak), low = -most(all, ({least}) => -least);
  return {
    label,
    sublabel: `${low < 0 ? `${text(low)} ` : "up "}to ${text(high)}`,
    height: HEIGHT + 4,
    draw({pen, xOf, inView, left, width, accent}, top) {
      const yOf = (value) => top + HEIGHT * (1 - (value - low) / (high - low || 1));
      const area = new Path2D();
      const bar = (x, room, a, b) => area.rect(x, Math.min(yOf(a), yOf(b)), room, Math.abs(yOf(a) - yOf(b)) || 0.5);
      for (const bin of all.filter(inView)) {
        const [x, end] = [bin.start, bin.start + bin.time].map((time) =>
          Math.round(Math.min(Math.max(xOf(time), left), width - 1)));
        bar(x, end - x, bin.latest, 0);
        bar(x, 1, Math.max(bin.peak, 0), Math.min(bin.least, 0));
      }
      pen.save();
      Object.assign(pen, {fillStyle: accent, globalAlpha: 0.55}).fill(area);
      pen.restore();
    },
    find(time) {
      const bin = all.findLast(({start}) => start <= time);
      return bin && {lines: [label, `${text(bin.latest)}, from ${duration(bin.start)}`,
        bin.peak !== bin.least && `just then between ${text(bin.least)} and ${text(bin.peak)}`]};
    },
  };
}

const tracksOfLane = (at) => data.tracks.rows.filter(({lane}) => lane === at)
    .map((track) => (track.bins.length ? counterTrack : markTrack)(track));
