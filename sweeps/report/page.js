"use strict";
// Draws the figures and the leaderboard from the JSON that page.py embeds. A cell of the
// leaderboard is a pair: its text, and the value that it sorts by.
const { figures, board } = JSON.parse(document.getElementById("content").textContent);
const COLORS = ["#d55e00", "#0072b2", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#1d2730"];
const TRIAL = board.headings.indexOf("trial");
const ticked = new Set(board.rows.slice(0, 5).map((row) => row[TRIAL][1]));
const plotOf = (id) => document.querySelector(`#figure-${id} .plot`);

function curveTraces({ table, curve }) {
  const points = new Map([...ticked].map((trial) => [trial, []]));
  table.trial_id.forEach((trial, at) => points.get(trial)?.push(at));
  return [...points].flatMap(([trial, all], order) => {
    const color = COLORS[order % COLORS.length];
    const trace = (rows, more) => ({
      type: "scatter", name: `trial ${trial}`, legendgroup: String(trial),
      x: rows.map((at) => table.epoch[at]), y: rows.map((at) => table[curve][at]), ...more,
    });
    const marked = (mark, symbol, size) => trace(
      all.filter((at) => table.mark[at].includes(mark)),
      { mode: "markers", showlegend: false, hovertext: mark, marker: { color, symbol, size } },
    );
    const line = trace(all, { mode: "lines", line: { color, width: 1.5 } });
    const errors = table.log_likelihood_stderr;
    const edge = (sign, rows) => rows.map((at) => table[curve][at] + 2 * sign * errors[at]);
    const back = all.toReversed();
    const band = errors ? [trace([...all, ...back], {
      y: [...edge(1, all), ...edge(-1, back)], mode: "none", fill: "toself", fillcolor: `${color}26`,
      showlegend: false, hoverinfo: "skip",
    })] : [];
    return [...band, line, marked("stop", "x", 9), marked("peak", "star", 13)];
  });
}

function draw(figure) {
  const layout = {
    margin: { t: 12, r: 8, b: 40, l: 52 },
    font: { family: "system-ui, sans-serif", size: 12 },
    legend: { orientation: "h", y: 1, yanchor: "bottom" },
    ...structuredClone(figure.layout),
  };
  for (const axis of ["xaxis", "yaxis"]) {
    layout[axis] = { automargin: true, zeroline: false, ...layout[axis] };
  }
  const traces = figure.curve ? curveTraces(figure) : figure.traces;
  // Plotly's toolbar is hidden, since one of its buttons would send the figure to Plotly's cloud.
  return Plotly.react(plotOf(figure.id), traces, layout, { displayModeBar: false, responsive: true });
}

function leaderboard() {
  const table = document.getElementById("trials");
  const rows = board.rows.map((cells) => {
    const element = document.createElement("tr");
    const trial = cells[TRIAL][1];
    const box = Object.assign(document.createElement("input"), { type: "checkbox", checked: ticked.has(trial) });
    box.setAttribute("aria-label", `Draw trial ${trial}`);
    box.onchange = () => {
      box.checked ? ticked.add(trial) : ticked.delete(trial);
      figures.filter((figure) => figure.curve).forEach(draw);
    };
    element.insertCell().append(box);
    for (const [text] of cells) element.insertCell().textContent = text;
    return { cells, element };
  });
  const head = table.tHead.insertRow();
  head.append(Object.assign(document.createElement("th"), { textContent: "draw" }));
  board.headings.forEach((title, column) => {
    const heading = head.appendChild(document.createElement("th"));
    heading.append(Object.assign(document.createElement("button"), { textContent: title }));
    heading.onclick = () => {
      const sign = heading.ariaSort === "ascending" ? -1 : 1;
      for (const other of head.cells) other.ariaSort = null;
      heading.ariaSort = sign > 0 ? "ascending" : "descending";
      rows.sort((first, second) => {
        const [a, b] = [first.cells[column][1], second.cells[column][1]];
        // Empty cells come last in either direction.
        return (a === null) - (b === null) || sign * ((a > b) - (a < b));
      });
      table.tBodies[0].append(...rows.map((row) => row.element));
    };
  });
  table.tBodies[0].append(...rows.map((row) => row.element));
}

function csvCell(value) {
  if (typeof value !== "string") return value ?? "";
  // A leading apostrophe keeps a spreadsheet from running text such as =1+1 as a formula.
  const text = /^(\s*[=+\-@]|[\t\r])/.test(value) && Number.isNaN(Number(value)) ? `'${value}` : value;
  return /[",;\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function csv(table) {
  const columns = Object.values(table);
  const rows = (columns[0] ?? []).map((_, at) => columns.map((column) => column[at]));
  return [Object.keys(table), ...rows].map((row) => `${row.map(csvCell).join(",")}\n`).join("");
}

function save(name, type, text) {
  const href = URL.createObjectURL(new Blob([text], { type }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
}

document.addEventListener("click", async ({ target: { dataset } }) => {
  if (dataset?.csv) {
    const { table } = figures.find((figure) => figure.id === dataset.csv) ?? board;
    save(`${dataset.csv}.csv`, "text/csv", `\ufeff${csv(table)}`);
  } else if (dataset?.svg) {
    const plot = plotOf(dataset.svg);
    const size = { width: plot.clientWidth, height: plot.clientHeight };
    save(`${dataset.svg}.svg`, "image/svg+xml", await Plotly.toImage(plot, { format: "svg", imageDataOnly: true, ...size }));
  }
});

leaderboard();
Promise.all(figures.map(draw)).then(() => { document.body.dataset.drawn = "all"; });
