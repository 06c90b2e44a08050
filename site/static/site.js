// What every page adds to its plain HTML. Text from a ledger only ever goes in through textContent.
"use strict";

const gym = (() => {
  const root = document.documentElement.dataset.root;
  const loaded = new Map();
  const all = (selector, within = document) => [...within.querySelectorAll(selector)];
  const jsonIn = (element) => JSON.parse(element.querySelector("script[type='application/json']").textContent);

  function element(tag, properties, ...children) {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children);
    return made;
  }

  // Data comes as scripts that call `deliver`, because a page opened from a file may not fetch.
  function load(path) {
    if (!loaded.has(path)) {
      loaded.set(path, new Promise((resolve, reject) => {
        const script = element("script", { src: root + path });
        script.onload = () => resolve(script.delivered);
        script.onerror = () => {
          loaded.delete(path);
          reject(new Error(`${path} could not be loaded. Check the connection, and try again.`));
        };
        document.head.append(script);
      }));
    }
    return loaded.get(path);
  }

  function deliver(value) {
    document.currentScript.delivered = value;
  }

  // Charts. The drawing in the page stays until the interactive one is ready to take its place.
  const charts = new Map(all("figure.chart").map((figure) => [figure, { turn: 0 }]));

  async function draw(figure, changes = {}) {
    const chart = charts.get(figure), plot = figure.querySelector(".plot"), turn = ++chart.turn;
    const { kind, data, parameters, height } = (chart.content = { ...(chart.content ?? jsonIn(figure)), ...changes });
    const [specs] = await Promise.all([load("static/specs.js"), load("static/vega.js")]);
    const spec = structuredClone(specs[kind]);
    for (const own of spec.data) if (Object.hasOwn(data, own.name)) own.values = structuredClone(data[own.name]);
    for (const own of spec.signals) if (Object.hasOwn(parameters, own.name)) own.value = parameters[own.name];
    spec.width = chart.width = plot.clientWidth;
    spec.height = spec.width > 600 ? Math.max(height, 380) : Math.round(height * Math.max(1, spec.width / 420));
    const holder = element("div", { ariaHidden: "true" });
    // The content security policy allows neither generated code nor injected styles.
    const allowed = { ast: true, actions: false, defaultStyle: false, tooltip: { disableDefaultStyle: true } };
    // Errors only: Vega warns of each layer that happens to have no rows.
    const options = { ...allowed, renderer: "svg", logLevel: 1 };
    const drawn = await vegaEmbed(holder, spec, options);
    if (turn !== chart.turn) return drawn.finalize();
    chart.drawn?.finalize();
    chart.drawn = drawn;
    plot.replaceChildren(holder);
    plot.classList.add("live");
  }

  // The arrow keys read out, one by one, what a pointer would find.
  for (const [figure, chart] of charts) {
    const plot = figure.querySelector(".plot"), readout = element("output", {});
    let place = -1;
    figure.querySelector(".legend").append(readout);
    plot.tabIndex = 0;
    plot.onfocus = () => { if (plot.matches(":focus-visible")) readout.value = "Use ← and → to read the values."; };
    plot.onblur = () => { readout.value = ""; };
    plot.onkeydown = (event) => {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (!step || event.altKey || event.metaKey) return;
      event.preventDefault();
      const tips = Object.values((chart.content ?? jsonIn(figure)).data).flat().map((row) => row.tip).filter(Boolean);
      place = Math.min(Math.max(place + step, 0), tips.length - 1);
      readout.value = tips[place] ?? "";
    };
  }

  // If the library cannot be had, the plain drawing is still right.
  const redraw = (figure) => draw(figure).catch(() => {});
  const inView = new IntersectionObserver((seen) => {
    for (const { target } of seen.filter((own) => own.isIntersecting)) {
      if (charts.get(target).width !== target.querySelector(".plot").clientWidth) redraw(target);
    }
  });
  const watch = () => charts.forEach((_, figure) => { inView.unobserve(figure); inView.observe(figure); });
  let resizing;
  addEventListener("resize", () => { clearTimeout(resizing); resizing = setTimeout(watch, 150); });
  watch();

  const highlight = document.getElementById("highlight");
  if (highlight) {
    highlight.disabled = false;
    highlight.onchange = () => draw(document.getElementById("everyone"), { parameters: { chosen: Number(highlight.value) } });
  }

  function sortBy(table, heading) {
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    const keyOf = (row) => row.cells[heading.cellIndex].dataset.sort ?? row.cells[heading.cellIndex].textContent.trim();
    const rows = [...table.tBodies[0].rows];
    const numeric = rows.every((row) => !Number.isNaN(Number(keyOf(row))));
    rows.sort((first, second) => {
      const [a, b] = [keyOf(first), keyOf(second)];
      // What is missing comes last, whichever way the rest runs.
      if (!a || !b) return !a - !b;
      return sign * (numeric ? a - b : a.localeCompare(b, "en", { numeric: true }));
    });
    table.tBodies[0].append(...rows);
    for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
  }

  for (const table of all("table.sortable")) {
    for (const heading of all("thead th", table)) {
      const [name, ...rest] = heading.childNodes;
      const onclick = () => sortBy(table, heading);
      heading.replaceChildren(element("button", { type: "button", onclick }, element("span", {}, name.textContent.trim()), " ", ...rest));
    }
  }

  function closeMenus(except) {
    for (const menu of all(".menu[open]")) if (!menu.contains(except)) menu.open = false;
  }
  addEventListener("click", (event) => closeMenus(event.target));
  addEventListener("focusin", (event) => closeMenus(event.target));
  addEventListener("keydown", (event) => {
    if (event.key !== "Escape") return;
    event.target.closest?.(".menu")?.querySelector("summary").focus();
    closeMenus(null);
  });

  // A site is built without a clock, so only its reader's can say how long is left.
  function showLocalTimes() {
    const local = new Intl.DateTimeFormat(undefined, {
      weekday: "short", day: "numeric", month: "short", hour: "numeric", minute: "2-digit", timeZoneName: "short",
    });
    for (const place of all(".local")) {
      const time = new Date(place.dataset.time), minutes = (time - Date.now()) / 60000, size = Math.abs(minutes);
      const [count, unit] = size < 1 ? [minutes * 60, "second"] : size < 120 ? [minutes, "minute"] : size < 2880 ? [minutes / 60, "hour"] : [minutes / 1440, "day"];
      place.textContent = `${local.format(time)} where you are, ${new Intl.RelativeTimeFormat("en").format(Math.trunc(count), unit)}`;
    }
    for (const card of all("[data-closes]").filter((own) => new Date(own.dataset.closes) <= Date.now())) {
      Object.assign(card.querySelector(".tag"), { className: "tag", textContent: "closed since this page was built" });
    }
  }
  showLocalTimes();
  if (all(".local").length) setInterval(showLocalTimes, 30000);

  function openTarget() {
    const target = document.querySelector("details:target");
    if (target) target.open = true;
  }
  addEventListener("hashchange", openTarget);
  addEventListener("load", openTarget);

  return { root, all, element, jsonIn, load, deliver, draw };
})();
