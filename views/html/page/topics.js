// Regions, memory and the other topics: a section of tables for each, and lanes for the timeline.
const TOPIC_FORMATS = {
  number: (value) => number(value),
  ordinal: String,
  time: (value) => (value < 0 ? `−${duration(-value)}` : duration(value)),
  bytes: (value) => (value < 0 ? `−${bytes(-value)}` : bytes(value)),
  percent: (value) => `${value.toFixed(1)}%`,
  rate: (value) => `${bytes(value)}/s`,
  real: (value) => (Number.isInteger(value) && Math.abs(value) < 1e15 ? number(value) : String(+value.toPrecision(6))),
  timestamp: (value) => duration(Math.max(value - data.timeline.zero, 0)),
};

// The callers are faint, so that the eye finds the function itself.
function pathCell(text) {
  const cut = text.lastIndexOf(" > ") + 1, last = text.slice(cut && cut + 2);
  return element("span", {}, element("span", {className: "callers"}, text.slice(0, cut && cut + 2)),
      element("span", {className: "name", onclick: () => search.set(last)}, last));
}

const findTable = (topic, table) =>
  data.topics.find(({name}) => name === topic)?.tables.find(({name}) => name === table) ?? {count: 0, rows: []};
const topicRows = (topic, table) => findTable(topic, table).rows;

function topicCell(key, kind, row) {
  const value = row[key];
  if (value === null) return "";
  if (kind === "file") return element("span", {title: value}, value.replace(/.*\//, "") + (row.line ? `:${row.line}` : ""));
  if (typeof value === "string") return kind === "path" || key === "function" ? pathCell(value) : value;
  const text = key === "times_median" ? value.toFixed(2) : (TOPIC_FORMATS[kind] ?? String)(value);
  return value === 0 && kind !== "ordinal" ? element("span", {className: "zero"}, text) : text;
}

function topicTable({columns, rows, count, gauge, isSequence}) {
  const LONGEST_WORD = 12;
  const hasSource = columns.some(({kind}) => kind === "file");
  const described = columns.filter(({key}) => key !== "line" || !hasSource).map(({key, title, kind}) => ({
    key,
    title: kind === "file" ? "Source" : title,
    isText: ["text", "path", "file"].includes(kind),
    isNarrow: kind === "file" || most(rows, (row) => row[key]?.length ?? 0) <= LONGEST_WORD,
    whole: key === gauge && most(rows, (row) => row[key]),
    cell: (row) => topicCell(key, kind, row),
  }));
  return table(described, rows, {count, shown: 12, sortedBy: isSequence ? gauge : undefined});
}

// For each loop, a bar for each step, or for the slowest of several neighbours.
function stepCharts() {
  const MOST_LOOPS = 4, MOST_BARS = 300, SLOW = 1.5;
  const loops = new Map(), {rows, count} = findTable("regions", "step");
  for (const row of rows) {
    if (!loops.has(row.name)) loops.set(row.name, []);
    loops.get(row.name).push(row);
  }
  const timeOf = ([, steps]) => sum(steps, (step) => step.total_ns);
  const shown = [...loops].filter(([, steps]) => steps.length > 1).sort((a, b) => timeOf(b) - timeOf(a));
  return shown.slice(0, MOST_LOOPS).map(([name, steps]) => {
    const longest = most(steps, (step) => step.total_ns), stride = Math.ceil(steps.length / MOST_BARS);
    const bars = [];
    for (let at = 0; at < steps.length; at += stride) {
      const step = largestBy(steps.slice(at, at + stride), "total_ns");
      const bar = element("div", {className: step.times_median >= SLOW ? "slow" : "", onclick: () => showStep(step)},
          element("i", {style: `height:${percent(step.total_ns, longest)}`}));
      bars.push(tip.attach(bar, `${name} ${step.step}`, describeStep(step)));
    }
    const range = `${steps[0].step} to ${steps.at(-1).step}, up to ${duration(longest)}`;
    return element("figure", {className: "steps"},
        element("figcaption", {}, element("b", {}, name), element("small", {},
            ` ${range}. ${count > rows.length ? `The page holds only the ${number(rows.length)} longest steps. ` : ""}` +
            `${stride > 1 ? `A bar is the slowest of ${stride}. ` : ""}Click one to see it on the timeline.`)),
        element("div", {}, ...bars));
  });
}

const describeStep = ({total_ns: time, times_median: ratio, cause, cause_ns: extra}) =>
  duration(time) + (ratio ? `, ${ratio.toFixed(1)} times the median` : "") +
  (cause ? `; ${duration(extra)} more than usual in “${cause}”` : "");
const showStep = ({start_ns: start, total_ns: time}) => timeline.show(start - data.timeline.begin, time);

// For the summary.
function topicFindings() {
  const section = (name, text) => element("a", {href: `#topic-${name}`}, text);
  const step = largestBy(topicRows("regions", "step").filter((row) => row.times_median > 1), "total_ns");
  const [bulk, frequent] = ["bytes", "allocations"].map((key) => largestBy(topicRows("mem", "function"), key));
  const layers = topicRows("io", "layer").filter((row) => row.api_written_bytes);
  const line = topicRows("lines", "line").find((row) => row.line);
  return [
    line && [section("lines", "Hottest line"), `: ${line.file.replace(/.*\//, "")}:${line.line} in `,
      searchLink(line.function), `, ${line.percent.toFixed(1)}% of the CPU time.`],
    step && [section("regions", "Slowest step"), ": ",
      element("b", {className: "name", onclick: () => showStep(step)}, `${step.name} ${step.step}`),
      `, ${describeStep(step)}.`],
    bulk && [section("mem", "Most memory"), ": ", searchLink(bulk.function), `, ${bytes(bulk.bytes)}. Most allocations: `,
      searchLink(frequent.function), `, ${number(frequent.allocations)}.`],
    layers.length && [section("io", "Written"), ": ",
      `${layers.map((row) => `${bytes(row.api_written_bytes)} by ${row.api}`).join(", ")}.`],
  ];
}

function showTopics() {
  for (const {name, title, about, warnings, notes, tables} of data.topics) {
    const panes = tables.map(topicTable);
    const choose = (chosen) => tabs.forEach((tab, at) => {
      tab.ariaSelected = at === chosen;
      panes[at].hidden = at !== chosen;
    });
    // The section's heading has said the first words already.
    const brief = (text) => text.replace(`${title} by`, "By").replace("CPU time by", "By").replace(/(,| that) .*/, "").replace("By the", "By");
    const tabs = tables.map((each, at) =>
      element("button", {role: "tab", title: each.title, onclick: () => choose(at)}, brief(each.title)));
    const section = element("section", {id: `topic-${name}`, className: "topic"},
        element("div", {className: "heading"}, element("h2", {}, title), element("p", {}, about)),
        ...warnings.map((text) => element("p", {className: "warning"}, text)),
        ...(name === "regions" ? stepCharts() : []),
        element("div", {className: "tabs", role: "tablist"}, ...tabs),
        ...(name === "lines" && data.listings.count
          ? [element("div", {className: "pair"}, element("div", {}, ...panes), listingPane())] : panes),
        ...notes.map((text) => element("p", {className: "folded note"}, text)));
    section.dataset.name = title;
    choose(0);
    byId("functions").before(section);
  }
}

function detailText([key, value]) {
  const [, name, unit] = key.match(/^(.*?)(?:_(ns|bytes))?$/s);
  return `${name.replaceAll("_", " ")}: ${unit ? TOPIC_FORMATS[unit === "ns" ? "time" : unit](value) : value}`;
}

// Each of these draws itself below a thread's lane in the timeline. `frame` maps times to the canvas.

function markLane({label, marks}) {
  const ROW = 15, byText = new Map();
  const nameOf = (text) => byText.get(text) ??
      byText.set(text, {text, colour: `hsl(${150 + (hashOf(text) % 190)} 46% 76%)`}).get(text);
  const rows = most(marks, ({row}) => row + 1);
  const all = marks.map(({start, time, row, text, details}) =>
    ({start, time, row: row < 0 ? rows : row, isInstant: row < 0, name: nameOf(text), details, step: details.step}));
  const textOf = ({name, step}) => (step === undefined ? name.text : `${name.text} ${step}`);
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
        if (room < (mark.step === undefined ? 32 : 6 + 7 * `${mark.step}`.length)) continue;
        // Of a step, the number says most.
        const fits = mark.step === undefined || pen.measureText(textOf(mark)).width <= room - 6;
        pen.fillStyle = "#1c2430";
        write(fits ? textOf(mark) : `${mark.step}`, x + 3, y + ROW / 2, room - 6);
      }
    },
    find(time, y, pixel) {
      const within = (slack) => all.find((mark) => mark.row === Math.floor(y / ROW) &&
          time >= mark.start - slack && time <= mark.start + mark.time + slack);
      const mark = within(0) ?? within(4 * pixel);
      return mark && {
        interval: !mark.isInstant && mark,
        lines: [textOf(mark), `${mark.isInstant ? "" : `${duration(mark.time)}, `}at ${moment(mark.start)}`,
          ...Object.entries(mark.details).map(detailText)],
      };
    },
  };
}

function counterLane({label, inBytes, bins}) {
  const HEIGHT = 28, text = TOPIC_FORMATS[inBytes ? "bytes" : "real"];
  const all = bins.map(({start, latest, least = latest, peak = latest}, at) =>
    ({start, time: (bins[at + 1]?.start ?? data.timeline.duration) - start, latest, least, peak}));
  const high = most(all, ({peak}) => peak);
  const lowest = all.reduce((best, {least}) => Math.min(best, least), high);
  // From 0, a value that hardly changes would be a flat block.
  const isLevel = !inBytes && lowest > 0.9 * high && lowest < high;
  const low = isLevel ? lowest - (high - lowest) / 8 : Math.min(lowest, 0), base = Math.max(low, 0);
  return {
    label,
    sublabel: `${low ? text(lowest) : "up"} to ${text(high)}`,
    height: HEIGHT + 4,
    draw({pen, xOf, inView, left, width, accent}, top) {
      const yOf = (value) => top + HEIGHT * (1 - (value - low) / (high - low || 1));
      const area = new Path2D();
      const bar = (x, room, a, b) => area.rect(x, Math.min(yOf(a), yOf(b)), room, Math.abs(yOf(a) - yOf(b)) || 0.5);
      for (const bin of all.filter(inView)) {
        const [x, end] = [bin.start, bin.start + bin.time].map((time) =>
          Math.round(Math.min(Math.max(xOf(time), left), width - 1)));
        bar(x, end - x, bin.latest, base);
        bar(x, 1, Math.max(bin.peak, base), Math.min(bin.least, base));
      }
      pen.save();
      Object.assign(pen, {fillStyle: accent, globalAlpha: 0.55}).fill(area);
      pen.restore();
    },
    find(time) {
      const bin = all.findLast(({start}) => start <= time);
      return bin && {lines: [label, `${text(bin.latest)}, from ${moment(bin.start)}`,
        bin.peak !== bin.least && `just then between ${text(bin.least)} and ${text(bin.peak)}`]};
    },
  };
}

const topicLanesOf = (at) => data.topicLanes.rows.filter(({thread}) => thread === at)
    .map((lane) => (lane.bins.length ? counterLane : markLane)(lane));
