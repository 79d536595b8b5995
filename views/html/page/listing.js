// The hot lines of one function, beside its source. It follows the search, and so any click on a name.
function listingPane() {
  const {count, rows: listings} = data.listings;
  const body = element("tbody", {});
  const view = element("div", {}, element("table", {}, body));
  const choice = element("select", {ariaLabel: "Function", onchange: () => show(choice.selectedIndex)},
      ...listings.map(({name, self}) => element("option", {}, `${names[name].text}  (${duration(self)})`)));

  function show(at) {
    const {self: whole, withoutLine, unlisted, files} = listings[at];
    const hottest = most(files, ({lines}) => most(lines, ({self}) => self));
    const row = (className, self, line, text) => {
      const node = element("tr", {className}, element("td", {}, self ? duration(self) : ""),
          element("td", {}, self ? percent(self, whole) : ""), element("td", {}, line), element("td", {}, text));
      node.style.setProperty("--heat", Math.min(self / (hottest || 1), 1));
      return node;
    };
    const rowsOf = ({name, remark, lines}) => [
      row("file", 0, "", remark ? `${name} (${remark})` : name),
      ...lines.map(({line, self, text}, place) => row(
          `${self === hottest ? "hottest" : ""} ${place && lines[place - 1].line + 1 < line ? "after-gap" : ""}`,
          self, `${line}`, text)),
    ];
    body.replaceChildren(...files.flatMap(rowsOf),
        ...[[unlisted, "in other lines"], [withoutLine, "no known line"]]
            .filter(([self]) => self).map(([self, text]) => row("file", self, "", text)));
    choice.selectedIndex = at;
    requestAnimationFrame(() => {
      view.scrollTop = (body.querySelector(".hottest")?.offsetTop ?? 0) - view.clientHeight / 2;
    });
  }

  search.listeners.push(() => {
    const exact = listings.findIndex(({name}) => names[name].text.toLowerCase() === search.text);
    const at = exact >= 0 ? exact : listings.findIndex(({name}) => names[name].found);
    if (search.text && at >= 0) show(at);
  });
  show(0);
  return element("div", {id: "listing"}, choice, view, element("p", {className: "folded"},
      count > listings.length ? `Left out of this page: the lines of ${countOf(count - listings.length, "cooler function")}.` : ""));
}
