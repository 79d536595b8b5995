// The sections about an MPI job. Each stays hidden if it has nothing to show.
const imbalance = data.imbalance.rows.map((row) => ({...names[row.name], ...row, excess: row.max - row.mean}));

function showRankBars() {
  const byRank = new Map();
  for (const lane of data.timeline.lanes.filter(({rank, first}) => rank >= 0 && first)) {
    // Of a rank's processes, the one that uses MPI is the program, and the others start or serve it.
    const known = byRank.get(lane.rank);
    if (!known || lane.kinds[MPI].time > known.kinds[MPI].time) byRank.set(lane.rank, lane);
  }
  const totalOf = (lane) => sum(lane.kinds, ({time}) => time);
  const longest = most([...byRank.values()], totalOf);
  const hasMpiCalls = names.some(({kind}) => kind === MPI);
  for (const [rank, lane] of byRank) {
    const parts = lane.kinds.map(({time}, kind) => tip.attach(
        element("span", {style: `width:${percent(time, longest)};background:${kindColour(kind)}`}),
        lane.label, `${KINDS[kind].label}: ${duration(time)}, ${percent(time, totalOf(lane))}`));
    byId("rank-bars").append(element("span", {}, `rank ${rank}`), element("div", {}, ...parts),
        element("small", {}, duration(totalOf(lane)) +
            (hasMpiCalls ? `, ${percent(lane.kinds[MPI].time, totalOf(lane))} in MPI` : "")));
  }
  if (byRank.size < data.ranks) {
    byId("rank-bars").after(element("p", {className: "folded"},
        `The bars show ${number(byRank.size)} of ${countOf(data.ranks, "rank")}; the table covers all.`));
  }
}

function showImbalance() {
  if (!imbalance.length) return;
  byId("imbalance").hidden = false;
  showRankBars();
  byId("imbalance").append(table([
    column.name("Function"),
    column.share("Max − mean", "excess", most(imbalance, ({excess}) => excess)),
    column.time("Min", "min"), column.time("Mean", "mean"), column.time("Max", "max"),
    column.number("Min rank", "minRank"), column.number("Max rank", "maxRank"),
  ], imbalance, {sortedBy: "excess", count: data.imbalance.count, shown: 8}));
}

function showWaits() {
  const {waits, causes, path} = data.waiting;
  if (!waits.total && !path.total) return;
  const part = (title, {total, count}, columns, rows) => element("div", {},
      element("h3", {}, `${title}: ${duration(total)}`),
      table([...columns, column.share("Time", "time", total), column.percent("Share", "time", total)],
          rows, {sortedBy: "time", count, shown: 6}));
  const byFunction = [column.number("Rank", "rank"), column.text("Function", "name")];
  const rows = waits.rows.map((row) => ({...row, where: `${row.call} in ${row.caller}`, kind: row.kind.replace("_", " ")}));
  byId("waits").hidden = false;
  byId("waits").append(
      part("Waiting", waits, [
        column.number("Rank", "rank"), column.text("Waited in", "where"), column.text("Kind", "kind"),
        column.number("For rank", "causeRank"), column.text("Which was in", "cause"),
      ], rows),
      element("div", {className: "pair"},
          part("By cause", causes, byFunction, causes.rows),
          part("Critical path", path, byFunction, path.rows)));
}

function showMatrix() {
  const {blocks, squares, unmatched, outside} = data.matrix;
  if (!squares.length && !unmatched && !outside) return;
  const size = Math.max(11, Math.min(72, Math.floor(760 / blocks.length)));
  const labelEvery = Math.ceil(36 / size);
  const ranksOf = ({first, last}) => (first === last ? `rank ${first}` : `ranks ${first}–${last}`);
  const label = (at) => element("small", {}, at % labelEvery ? "" : blocks[at].first);
  const traffic = new Map(squares.map((cell) => [`${cell.from} ${cell.to}`, cell]));

  function draw() {
    const measure = byId("matrix-choice").value;
    const largest = most([...traffic.values()], (cell) => cell[measure]) || 1;
    const square = (from, to) => {
      const cell = traffic.get(`${from} ${to}`);
      if (!cell) return element("div", {style: "background:var(--page)"});
      const light = 88 - 52 * Math.sqrt(cell[measure] / largest);
      return tip.attach(
          element("div", {style: `background:hsl(215 70% ${light}%);color:${light < 58 ? "#fff" : "#1c2430"}`},
              size < 56 ? "" : (measure === "bytes" ? bytes : number)(cell[measure])),
          `${ranksOf(blocks[from])} → ${ranksOf(blocks[to])}`,
          `${countOf(cell.count, "message")}, ${bytes(cell.bytes)}`);
    };
    byId("matrix").replaceChildren(element("small", {}, "from \\ to"), ...blocks.map((_, to) => label(to)),
        ...blocks.flatMap((_, from) => [label(from), ...blocks.map((__, to) => square(from, to))]));
  }

  byId("messages").hidden = false;
  byId("matrix").style.gridTemplate =
      `20px repeat(${blocks.length}, ${Math.min(size, 40)}px) / 64px repeat(${blocks.length}, ${size}px)`;
  byId("matrix-choice").onchange = draw;
  byId("matrix-folded").textContent = [
    `${countOf(sum([...traffic.values()], (cell) => cell.count), "message")}, ` +
        `${bytes(sum([...traffic.values()], (cell) => cell.bytes))}.`,
    blocks[0].first !== blocks[0].last && "Folded: each square sums several ranks.",
    outside && `Not shown: ${countOf(outside, "message")} with processes outside the job.`,
    unmatched && `${countOf(unmatched, "operation")} found no partner; report --messages lists them.`,
  ].filter(Boolean).join(" ");
  draw();
}
