// The timeline. It may hold 100,000 calls, too many for SVG, so it is a canvas that draws what is
// in view. Each lane has a strip for all its time and, if it is open, its longest calls below,
// and then the lanes of topics.js.
function showTimeline() {
  const LEFT = 190, AXIS = 20, STRIP = 18, ROW = 15, GAP = 7, INDENT = 12, LEAST_WIDTH = 60;
  const MOST_ARROWS = 150, MOST_OPEN_LANES = 4, SHARE_STEPS = 26;
  const {duration: length, columnWidth, arrows} = data.timeline;
  const view = byId("timeline-view"), canvas = view.querySelector("canvas");
  const pen = canvas.getContext("2d");
  const isFew = (some) => some.length <= MOST_OPEN_LANES;
  const hasFewProcesses = isFew(data.timeline.lanes.filter(({first}) => first));
  const lanes = data.timeline.lanes.map((lane, at) => ({
    ...lane,
    open: at === 0 || isFew(data.timeline.lanes) || (lane.first && hasFewProcesses),
    levels: 0,
    topicLanes: topicLanesOf(at),
    slices: lane.slices.map((slice) => ({...slice, name: names[slice.name]})),
  }));
  let from = 0, span = Math.max(length, 1), width = 0, height = 0, pending = false;

  const xOf = (time) => LEFT + ((time - from) / span) * (width - LEFT);
  const timeOf = (x) => from + ((x - LEFT) / (width - LEFT)) * span;
  const pixel = () => span / (width - LEFT);
  const inView = ({start, time}) => start + time >= from && start <= from + span;
  const shareOf = (kind, at) => ((kind.shares.charCodeAt(at) || 64) - 64) / SHARE_STEPS;
  const [showsCalls, showsTopics] = [byId("timeline-calls"), byId("timeline-topics")];
  const lanesBelow = (lane) => (lane.open && showsTopics.checked ? lane.topicLanes : []);
  const colour = (name) => getComputedStyle(view).getPropertyValue(name);

  // A lane grows when zooming brings deeper calls into sight, and shrinks only on a reset.
  function layOut() {
    width = Math.max(view.clientWidth, LEFT + LEAST_WIDTH);
    let top = AXIS + GAP;
    for (const lane of lanes) {
      if (!showsCalls.checked) {
        lane.levels = 0;
      } else if (lane.open) {
        const levels = most(lane.slices, (slice) =>
          (slice.time >= 2 * pixel() && inView(slice) ? slice.depth + 1 : 1));
        lane.levels = Math.max(lane.levels, levels);
      }
      lane.top = top;
      top += STRIP + (lane.open ? lane.levels * ROW + 4 : 0);
      for (const topicLane of lanesBelow(lane)) {
        topicLane.top = top;
        top += topicLane.height;
      }
      top = lane.bottom = top + GAP;
    }
    canvas.parentNode.style.height = `${top}px`;
    height = view.clientHeight;
    Object.assign(canvas, {width: width * devicePixelRatio, height: height * devicePixelRatio});
    Object.assign(canvas.style, {width: `${width}px`, height: `${height}px`});
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "11px system-ui, sans-serif";
    pen.textBaseline = "middle";
  }

  function write(text, x, y, room) {
    const needed = pen.measureText(text).width;
    const letters = Math.floor((text.length * room) / needed) - 2;
    pen.fillText(needed <= room ? text : `${text.slice(0, Math.max(letters, 1))}…`, x, y, room);
  }

  function drawStrip(lane, top) {
    const last = Math.floor((from + span) / columnWidth);
    for (let at = Math.floor(from / columnWidth); at <= last; at++) {
      const [left, right] = [at, at + 1].map((edge) =>
        Math.round(Math.min(Math.max(xOf(edge * columnWidth), LEFT), width)));
      let bottom = top + STRIP;
      lane.kinds.forEach((kind, index) => {
        const part = shareOf(kind, at) * STRIP;
        if (!part) return;
        pen.fillStyle = kindColour(index);
        pen.fillRect(left, (bottom -= part), right - left, part);
      });
    }
  }

  function drawSlices(lane, top) {
    const painted = new Uint8Array(lane.levels * width);
    for (const slice of lane.slices) {
      if (slice.depth >= lane.levels || !inView(slice)) continue;
      const left = Math.max(xOf(slice.start), LEFT), y = top + slice.depth * ROW;
      const room = Math.min(xOf(slice.start + slice.time), width) - left;
      if (room < 1 && !(search.text && slice.name.found)) {
        const spot = slice.depth * width + Math.floor(left);
        if (painted[spot]) continue;
        painted[spot] = 1;
      }
      pen.fillStyle = colourOf(slice.name);
      pen.fillRect(left, y, room > 3 ? room - 0.7 : Math.max(room, 0.7), ROW - 1);
      if (room < 32) continue;
      pen.fillStyle = "#1c2430";
      write(slice.name.short + (slice.remark ? ` (${slice.remark})` : ""), left + 3, y + ROW / 2, room - 6);
    }
  }

  function drawTopicLanes(lane) {
    const frame = {pen, xOf, inView, write, left: LEFT, width, accent: colour("--accent")};
    for (const topicLane of lanesBelow(lane)) {
      const top = topicLane.top - view.scrollTop;
      if (top > height || top + topicLane.height < 0) continue;
      pen.fillStyle = colour("--line");
      pen.fillRect(INDENT, top - 2, width, 1);
      pen.fillStyle = colour("--faint");
      [topicLane.label, topicLane.sublabel].filter(Boolean).forEach((text, line) =>
        write(text, INDENT, top + (line + 0.5) * ROW, LEFT - INDENT - 8));
      topicLane.draw(frame, top);
    }
  }

  // Returns how many are in view, since too many would hide all else.
  function drawArrows() {
    const visible = arrows.rows.filter(({sent, received}) => received >= from && sent <= from + span);
    if (visible.length > MOST_ARROWS) return visible.length;
    pen.save();
    pen.rect(LEFT, 0, width, height);
    pen.clip();
    pen.strokeStyle = pen.fillStyle = "#66758c"; // Shows on frames, and on a light or a dark page.
    const yOf = (lane) => lanes[lane].top + STRIP / 2 - view.scrollTop;
    for (const {sender, sent, receiver, received} of visible) {
      pen.beginPath();
      pen.moveTo(xOf(sent), yOf(sender));
      pen.lineTo(xOf(received), yOf(receiver));
      pen.stroke();
      pen.beginPath();
      pen.arc(xOf(received), yOf(receiver), 2.5, 0, 2 * Math.PI);
      pen.fill();
    }
    pen.restore();
    return visible.length;
  }

  function drawAxis() {
    const rough = Math.max(110 * pixel(), 1), power = 10 ** Math.floor(Math.log10(rough));
    const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
    const [unit, size] = [["s", 1e9], ["ms", 1e6], ["µs", 1e3], ["ns", 0]]
        .find(([, least]) => LEFT_EDGE + from + span >= least);
    const digits = Math.max(0, Math.ceil(Math.log10((size || 1) / step)));
    pen.clearRect(0, 0, width, AXIS);
    pen.fillStyle = colour("--faint");
    pen.fillText(`${duration(span)} in view`, 0, AXIS / 2);
    for (let time = Math.ceil((LEFT_EDGE + from) / step) * step; time < LEFT_EDGE + from + span; time += step) {
      const x = xOf(time - LEFT_EDGE);
      pen.fillRect(Math.round(x), 4, 1, AXIS - 4);
      pen.fillText(`${(time / (size || 1)).toFixed(digits)} ${unit}`, x + 4, AXIS / 2);
    }
  }

  function explain(arrowsInView) {
    const {tooShort, shortest, tooDeep, mostLevels, threads} = data.timeline;
    const below = lanes.filter(({top}) => top > view.scrollTop + height).length;
    byId("timeline-folded").textContent = [
      below && `Scroll down for ${countOf(below, "more thread")}.`,
      tooShort && `Too short to draw: ${countOf(tooShort, "call")} of at most ${duration(shortest)}.`,
      tooDeep && `Too deep to draw: ${countOf(tooDeep, "call")} below ${mostLevels} levels.`,
      (tooShort || tooDeep) && "They are folded into their callers, and into the strip above each thread.",
      threads > lanes.length && `${number(lanes.length)} of ${countOf(threads, "thread")} are shown.`,
      data.topicLanes.undrawn && `Not drawn, but counted in the tables: ${number(data.topicLanes.undrawn)} of the intervals and marks.`,
      data.topicLanes.count > data.topicLanes.rows.length &&
          `${number(data.topicLanes.rows.length)} of ${countOf(data.topicLanes.count, "track")} are shown.`,
      arrows.count > arrows.rows.length &&
          `The page holds an even sample of ${number(arrows.rows.length)} of ${countOf(arrows.count, "message")}.`,
      arrowsInView > MOST_ARROWS ? "Zoom in to see the messages." :
          arrowsInView && "A line is a message, received at its dot.",
    ].filter(Boolean).join(" ");
  }

  function draw() {
    pending = false;
    layOut();
    for (const lane of lanes) {
      const top = lane.top - view.scrollTop;
      if (top > height || lane.bottom < view.scrollTop) continue;
      pen.fillStyle = colour("--text");
      write(`${lane.open ? "▾" : "▸"} ${lane.label}`, 0, top + STRIP / 2, LEFT - 8);
      drawStrip(lane, top);
      if (!lane.open) continue;
      drawSlices(lane, top + STRIP + 2);
      drawTopicLanes(lane);
    }
    explain(drawArrows());
    drawAxis();
    canvas.ariaLabel = `Timeline of ${duration(span)}, from ${moment(from)}`;
  }

  function redraw() {
    if (!pending) requestAnimationFrame(draw);
    pending = true;
  }

  function moveTo(start, time) {
    span = Math.max(Math.min(Math.max(time, 20), length), 1);
    from = Math.max(Math.min(start, length - span), 0);
    redraw();
  }
  const frameSpan = (start, time) => moveTo(start - 0.05 * time, 1.1 * time);
  const zoom = (factor, around = from + span / 2) => moveTo(around - (around - from) * factor, span * factor);

  function find({offsetX, offsetY}) {
    const y = offsetY + view.scrollTop, time = timeOf(offsetX);
    const lane = offsetY > AXIS && lanes.find(({top, bottom}) => y >= top && y < bottom);
    if (!lane || offsetX < LEFT) return {lane};
    const topicLane = lanesBelow(lane).findLast(({top}) => y >= top);
    if (topicLane) return topicLane.find(time, y - topicLane.top, pixel()) ?? {};
    const depth = Math.floor((y - lane.top - STRIP - 2) / ROW);
    if (depth < 0) return {lane, at: Math.floor(time / columnWidth)};
    const within = (slack) => lane.slices.find((slice) =>
      slice.depth === depth && time >= slice.start - slack && time <= slice.start + slice.time + slack);
    return {slice: lane.open && depth < lane.levels && (within(0) ?? within(pixel()))};
  }

  function describe({lane, at, slice, lines}) {
    if (lines) {
      tip.show(...lines);
    } else if (slice) {
      tip.show(slice.name.text, slice.name.source, `${duration(slice.time)}, at ${moment(slice.start)}`,
          slice.remark);
    } else if (lane) {
      tip.show(lane.label, ...lane.kinds.map((kind, index) => at !== undefined && shareOf(kind, at) &&
          `${KINDS[index].label}: about ${Math.round(100 * shareOf(kind, at))}%`));
    } else {
      tip.hide();
    }
  }

  let drag = null;
  canvas.onpointerdown = (event) => {
    drag = {x: event.clientX, from};
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    if (!drag) return describe(find(event));
    drag.moved ||= Math.abs(event.clientX - drag.x) > 3;
    if (drag.moved) moveTo(drag.from - (event.clientX - drag.x) * pixel(), span);
  };
  canvas.onpointerup = (event) => {
    const {lane, interval, slice = interval} = drag && !drag.moved ? find(event) : {};
    drag = null;
    if (slice) frameSpan(slice.start, slice.time);
    if (lane) lane.open = !lane.open;
    redraw();
  };
  canvas.onpointercancel = canvas.onpointerleave = () => {
    drag = null;
    tip.hide();
  };
  canvas.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoom(Math.exp(Math.max(-60, Math.min(event.deltaY, 60)) / 150), timeOf(Math.max(event.offsetX, LEFT)));
  }, {passive: false});
  byId("timeline-in").onclick = () => zoom(0.5);
  byId("timeline-out").onclick = () => zoom(2);
  byId("timeline-reset").onclick = () => {
    for (const lane of lanes) lane.levels = 0;
    moveTo(0, length);
  };
  view.onscroll = showsCalls.onchange = showsTopics.onchange = redraw;
  byId("timeline-parts").hidden = !data.topicLanes.rows.length;
  addEventListener("resize", redraw);
  search.listeners.push(redraw);
  draw();
  return {
    show(start, time) {
      frameSpan(start, time);
      byId("timeline").scrollIntoView();
    },
  };
}
