// The flame graph, drawn by d3-flame-graph.
function flameTree({label, total, rows}) {
  const standIn = (text) => ({text, short: text, colour: MUTED});
  const path = [{about: standIn(label), value: total, children: []}];
  for (const {depth, name, value, self, calls} of rows) {
    const about = names[name] ?? standIn("(folded)");
    path[depth] = {about, value, self: name < 0 ? undefined : self, calls, children: []};
    path[depth - 1].children.push(path[depth]);
  }
  return path[0];
}

// A match inside a match adds nothing.
const matchingTime = (frame) => (frame.about.found ? frame.value : sum(frame.children, matchingTime));

const TIME_UNIT = {whole: "time", each: "call", format: duration, meaning: "time, summed over threads"};
const BYTE_UNIT = {whole: "memory", each: "allocation", format: bytes, meaning: "the bytes that were allocated"};

function showFlames() {
  const ROW = 18;
  const holder = byId("flame-chart"), choice = byId("flame-choice");
  let chart, tree, width, unit;

  function describe({data: {about, value, self, calls}}) {
    tip.show(about.text, about.source, `${unit.format(value)}, ${percent(value, tree.value)} of all`,
        self !== undefined && `${unit.format(self)} self`, calls !== undefined && (calls ? countOf(calls, unit.each) : "no call was kept"));
  }

  // The library leaves empty rows below the deepest frame.
  function trim() {
    const deepest = most([...holder.querySelectorAll("g")], (frame) => frame.__data__.depth);
    holder.firstChild.setAttribute("height", (deepest + 1) * ROW);
  }

  function highlight() {
    chart.search(search.text);
    const found = names.filter((name) => name.found).length;
    byId("matches").textContent = search.text &&
        `${countOf(found, "function")}, ${percent(matchingTime(tree), tree.value)} of the ${unit.whole}`;
  }

  function draw() {
    const flame = data.flames[choice.selectedIndex];
    tree = flameTree(flame);
    unit = flame.inBytes ? BYTE_UNIT : TIME_UNIT;
    byId("flame-meaning").textContent = unit.meaning;
    holder.replaceChildren();
    const about = flame.isCounted ? "" : "about ";
    byId("flame-folded").textContent = !flame.total ? "There are no calls to show." : !flame.folded ? "" :
        `Folded: ${about}${number(flame.folded)} of ${about}${countOf(flame.paths, "call path")}, the narrowest or deepest. ` +
        `Their ${unit.whole} is in the grey frames.`;
    width = holder.offsetWidth;
    chart = flamegraph().width(holder.clientWidth).cellHeight(ROW).inverted(true).minFrameSize(1)
        .transitionDuration(0).sort((a, b) => b.data.value - a.data.value)
        .getName((frame) => frame.data.about.short)
        .setColorMapper((frame) => colourOf(frame.data.about))
        .setSearchMatch(() => false)
        .tooltip(Object.assign(() => {}, {show: describe, hide: () => tip.hide()}))
        .onClick(trim);
    if (!flame.total) return;
    d3.select(holder).datum(tree).call(chart);
    trim();
  }

  choice.append(...data.flames.map(({label}) => element("option", {}, label)));
  choice.hidden = data.flames.length < 2;
  const redraw = () => {
    draw();
    if (tree.value) highlight();
  };
  choice.onchange = byId("flame-reset").onclick = redraw;
  addEventListener("resize", () => holder.offsetWidth !== width && redraw());
  search.listeners.push(() => tree.value && highlight());
  draw();
}
