// The series' chart for any key, round and proposers. publish/fans.py makes the same rows for the first choice.
"use strict";

(() => {
  const controls = document.getElementById("choice"), picks = document.getElementById("who");
  if (!controls) return;
  const figure = document.getElementById("fan"), settings = gym.jsonIn(controls), kind = gym.jsonIn(figure).kind;
  const { key: keys, round: rounds } = controls.elements, boxes = gym.all("input", picks);
  // A proposer keeps its place, and so its colour and shape, while it is chosen.
  const places = settings.shapes.map((_, place) => settings.proposers[place] ?? null);
  let round = settings.round, turn = 0;

  const shown = (value, digits = 4) =>
    value.toLocaleString("en", Math.abs(value) >= 10 ** digits ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits });
  const valueOf = ([, , vintages], knownBy = Infinity) => vintages.findLast(([known]) => known <= knownBy)?.[1] ?? null;

  function chosenIn(asked) {
    const there = places.filter((name) => name !== null && Object.hasOwn(asked.forecasts, name));
    return there.map((name, order) => {
      const who = places.indexOf(name);
      const style = { who, colour: `var(--c${who + 1})`, shape: settings.shapes[who], offset: order - (there.length - 1) / 2 };
      return { name, style, forecasts: asked.forecasts[name] };
    });
  }

  function fan(key, asked) {
    const last = Math.max(...Object.keys(asked.times)), after = key.outcomes.filter(([time]) => time > asked.closes);
    const outcomes = [
      ...key.outcomes.filter(([time]) => time <= asked.closes).slice(-settings.before),
      ...after.slice(0, after.filter(([time]) => time <= last).length + settings.after),
    ];
    const known = (by) => outcomes.filter((own) => valueOf(own, by) !== null).map((own) => {
      const y = Number(valueOf(own, by));
      return { x: own[0], y, tip: `Outcome, ${own[1]}: ${shown(y, 6)}` };
    });
    const now = known(), then = known(asked.closes), values = new Map(now.map(({ x, y }) => [x, y]));
    const rows = chosenIn(asked).flatMap(({ name, style, forecasts }) =>
      forecasts.map(([x, y, claimed, low, high, inner_low, inner_high]) => {
        const ends = claimed ? `, ${claimed}% from ${shown(low)} to ${shown(high)}` : "";
        const tip = `${name}, ${asked.times[x]}: ${shown(y)}${ends}`;
        return { ...style, x, y, low, high, inner_low, inner_high, alone: forecasts.length === 1, tip };
      }));
    const judged = rows.filter((row) => row.low !== null && values.has(row.x));
    const held = judged.filter((row) => row.low <= values.get(row.x) && values.get(row.x) <= row.high);
    const revised = then.filter(({ x, y }) => values.get(x) !== y).length;
    const finding = [
      judged.length ? `Outer bands that held their outcome: ${held.length} of ${judged.length}.` : "No band here has an outcome yet.",
      then.length
        ? `Outcomes known at the close that have changed since: ${revised || "none"} of ${then.length}.`
        : "The ledger has no outcome as it was known at the close.",
    ].join(" ");
    return [finding, { data: { rows, now, then, close: [{ x: asked.closes }] } }];
  }

  function chances(key, asked) {
    const times = Object.keys(asked.times).map(Number).sort((a, b) => a - b), chosen = chosenIn(asked);
    const happened = key.outcomes.filter((own) => times.includes(own[0]) && valueOf(own) !== null);
    const categories = [...new Set(chosen.flatMap(({ forecasts }) => forecasts.flatMap(([, list]) => settings.lists[list])))];
    const rows = chosen.flatMap(({ name, style, forecasts }) => forecasts.flatMap(([time, list, values]) =>
      settings.lists[list].map((label, place) => ({
        ...style, x: times.indexOf(time), y: categories.indexOf(label), chance: values[place],
        tip: `${name}, ${asked.times[time]}: ${shown(100 * values[place], 3)}% for ${label}`,
      }))));
    const now = happened.filter((own) => categories.includes(valueOf(own))).map((own) =>
      ({ x: times.indexOf(own[0]), y: categories.indexOf(valueOf(own)), tip: `Outcome, ${own[1]}: ${valueOf(own)}` }));
    const top = rows.reduce((best, row) => (row.chance > best.chance ? row : best), rows[0]);
    const finding = `${top ? `The surest forecast: ${top.tip}. ` : ""}Outcomes known: ${happened.length || "none yet"}.`;
    const parameters = { labels: times.map((time) => asked.times[time]), categories, count: chosen.length + 1 };
    return [finding, { data: { rows, now }, parameters, height: Math.min(Math.max(300, 18 * categories.length + 40), 900) }];
  }

  async function update() {
    const mine = ++turn, number = Number(keys.value), caption = figure.querySelector(".finding");
    try {
      const file = await gym.load(`series/${settings.folder}/${Math.floor(number / settings.per_file)}.js`);
      if (mine !== turn) return;
      const key = file[number % settings.per_file], asked = key.rounds.find((own) => own.round === round) ?? key.rounds.at(-1);
      if (rounds.dataset.key !== keys.value) rounds.replaceChildren(...key.rounds.map((own) => new Option(own.round, own.round)));
      rounds.dataset.key = keys.value;
      rounds.value = round = asked.round;
      for (const box of boxes) {
        const place = places.indexOf(box.value), entered = Object.hasOwn(asked.forecasts, box.value);
        box.checked = place >= 0;
        box.disabled = place < 0 && !places.includes(null);
        box.nextElementSibling.className = place < 0 ? "" : `mark c${place + 1}`;
        Object.assign(box.parentNode, { className: entered ? "" : "absent", title: entered ? "" : "No forecast in this round" });
      }
      const [finding, changes] = (kind === "fan" ? fan : chances)(key, asked);
      await gym.draw(figure, changes);
      if (mine !== turn) return;
      const title = `Round ${round}${key.label ? `: ${key.label}` : ""}`;
      figure.querySelector("strong").textContent = title;
      caption.textContent = finding;
      figure.querySelector(".plot").ariaLabel = `Chart: ${title} ${finding}`;
      controls.disabled = picks.disabled = false;
    } catch (error) {
      caption.textContent = error.message;
    }
  }

  keys.onchange = update;
  rounds.onchange = () => { round = rounds.value; update(); };
  for (const button of gym.all("[data-step]", controls)) {
    button.onclick = () => {
      rounds.value = round = rounds.options[rounds.selectedIndex + Number(button.dataset.step)]?.value ?? round;
      update();
    };
  }
  picks.onchange = ({ target }) => {
    places[places.indexOf(target.checked ? null : target.value)] = target.checked ? target.value : null;
    update();
  };
  figure.querySelector("figcaption").ariaLive = "polite";
  update();
})();
