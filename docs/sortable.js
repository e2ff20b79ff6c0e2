// A click on a heading sorts any table that has a column of figures. Empty cells go last.
for (const table of document.querySelectorAll("article table")) {
  const headings = [...table.querySelectorAll("thead th")];
  const isFigure = (heading) => heading.style.textAlign === "right";
  const rows = [...table.tBodies[0].rows];
  // Rows that leave their first cell empty belong to the row above.
  if (!headings.some(isFigure) || rows.some((row) => !row.cells[0].textContent.trim())) continue;

  headings.forEach((heading, column) => {
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    heading.append(button);
    button.addEventListener("click", () => {
      const before = heading.getAttribute("aria-sort");
      const descending = before ? before === "ascending" : isFigure(heading) && column > 0;
      const text = (row) => row.cells[column].textContent.trim();
      const figure = (row) => parseFloat(text(row).replace(/^under |,/g, ""));
      const compare = (a, b) => (isFigure(heading) ? figure(a) - figure(b) : text(a).localeCompare(text(b)));
      const sorted = [...rows].sort((a, b) => !text(a) - !text(b) || (descending ? -1 : 1) * compare(a, b) || 0);
      table.tBodies[0].append(...sorted);
      headings.forEach((other) => other.removeAttribute("aria-sort"));
      heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
    });
  });
}
