// A column sorts by its cells' data-value, or else by their text. Empty cells stay at the end.
for (const button of document.querySelectorAll(".sortable th button")) {
  button.addEventListener("click", () => {
    const head = button.closest("th");
    const body = head.closest("table").tBodies[0];
    const sign = head.ariaSort === "descending" ? 1 : -1;
    for (const other of head.parentNode.cells) other.ariaSort = null;
    head.ariaSort = sign > 0 ? "ascending" : "descending";
    const keyed = [...body.rows].map((row) => {
      const cell = row.cells[head.cellIndex];
      return [cell.dataset.value ?? cell.textContent.trim(), row];
    });
    const order = (a, b) => (isNaN(a - b) ? a.localeCompare(b) : a - b);
    keyed.sort(([a], [b]) => (a === "") - (b === "") || sign * order(a, b));
    body.replaceChildren(...keyed.map(([, row]) => row));
  });
}

// Charts are drawn once the whole page is laid out, since that settles their widths.
for (const chart of document.querySelectorAll(".chart")) {
  const { data, layout } = JSON.parse(chart.textContent);
  chart.replaceChildren();
  Plotly.newPlot(chart, data, layout, { displayModeBar: false, responsive: true });
}

// On paper, each chart is redrawn for the page's width, and each table is made to fit it.
function layOut(paper) {
  document.body.classList.toggle("paper", paper);
  for (const table of document.querySelectorAll(".scroll table")) {
    table.classList.remove("folded");
    table.style.removeProperty("--fit");
    const fit = table.parentNode.clientWidth / table.offsetWidth;
    if (fit < 0.65) table.classList.add("folded");
    else if (fit < 1) table.style.setProperty("--fit", 0.98 * fit);
  }
  for (const chart of document.querySelectorAll(".chart")) {
    Plotly.relayout(chart, paper ? { width: chart.clientWidth } : { width: null, autosize: true });
  }
}
addEventListener("beforeprint", () => layOut(true));
addEventListener("afterprint", () => layOut(false));
