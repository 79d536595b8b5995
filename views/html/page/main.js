// The summary and the function table, and the start of it all.
const functions = data.functions.rows.map((row) => ({...names[row.name], ...row}));
const allTime = data.flames[0].total;

function listFindings() {
  const isWork = ({kind}) => kind !== MPI && kind !== OFF_CPU;
  const hottest = largestBy(functions.filter(({kind}) => kind !== OFF_CPU), "self");
  const offCpu = sum(functions.filter(({kind}) => kind === OFF_CPU), ({self}) => self);
  const uneven = largestBy(imbalance.filter(isWork), "excess");
  const [cause] = data.waiting.causes.rows;
  return [
    hottest && ["Most self time: ", searchLink(hottest.text), `, ${percent(hottest.self, allTime)} of all.`],
    uneven && ["Most uneven: ", searchLink(uneven.text),
      `, ${duration(uneven.max)} on rank ${uneven.maxRank} against a mean of ${duration(uneven.mean)}.`],
    cause && ["Most waited for: ", searchLink(cause.name),
      ` on rank ${cause.rank}, ${percent(cause.time, data.waiting.causes.total)} of all waiting.`],
    offCpu > allTime / 10 && ["Off the CPU, asleep or pre-empted: ", searchLink("linux:schedule"),
      `, ${percent(offCpu, allTime)} of all.`],
    ...topicFindings(),
  ].filter(Boolean);
}

function showSummary() {
  const tile = (value, label) => element("div", {}, element("b", {}, value), element("small", {}, label));
  const counter = (value, noun) => tile(number(value), noun + (value === 1 ? "" : "s"));
  byId("program").textContent = data.program;
  byId("tiles").append(tile(duration(data.timeline.duration), "elapsed"),
      counter(data.functions.calls, "call"), counter(data.functions.count, "function"),
      data.ranks ? counter(data.ranks, "rank") : counter(data.timeline.threads, "thread"));
  byId("findings").append(...listFindings().map((parts) => element("li", {}, ...parts)));
  const unlisted = data.crashCount - data.crashes.length;
  byId("caveats").append(
      ...data.crashes.map((lines) => element("pre", {}, lines.join("\n"))),
      ...[unlisted && `and ${countOf(unlisted, "more crash report")}`, ...data.caveats]
          .filter(Boolean).map((text) => element("p", {}, text)));
  byId("facts").append(...data.facts.flatMap(({name, value}) =>
    [element("dt", {}, name), element("dd", {}, value)]));
}

function showFunctions() {
  // A function that was only sampled has no call whose length is known.
  const ofCalls = (title, key) => ({title, key, cell: (row) => (row.calls || row.max ? duration(row[key]) : "")});
  byId("functions").append(table([
    column.name("Function"),
    column.share("Total", "total", allTime), column.share("Self", "self", allTime),
    column.percent("Self share", "self", allTime), column.number("Calls", "calls"),
    ofCalls("Mean", "mean"), ofCalls("Longest", "max"),
  ], functions, {sortedBy: "self", count: data.functions.count, shown: 25}));
}

function showFrame() {
  const sections = [...document.querySelectorAll("section:not([hidden])")];
  document.querySelector("nav").append(...sections.map(({id, dataset}) =>
    element("a", {href: `#${id}`}, dataset.name)));
  const kinds = [...KINDS.keys()].filter((kind) => names.some((name) => name.kind === kind));
  for (const legend of document.querySelectorAll(".legend")) {
    legend.append(...kinds.map((kind) => element("span", {}, swatch(kind), KINDS[kind].label)));
  }
  document.querySelector("footer").textContent = `Made by mixtrace ${data.version}`;
  byId("search").oninput = (event) => search.set(event.target.value);
  addEventListener("keydown", (event) => {
    if (event.key === "Escape") search.set("");
    if (event.key !== "/" || event.target === byId("search")) return;
    event.preventDefault();
    byId("search").select();
  });
}

showSummary();
showImbalance();
showWaits();
showMatrix();
showTopics();
showFunctions();
showFrame();
showFlames();
const timeline = showTimeline();
