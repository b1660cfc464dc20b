const [search, changedOnly, marks, shown] = ["search", "changed-only", "marks", "shown"].map((id) =>
  document.getElementById(id),
);
const plain = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
const sections = [...document.querySelectorAll("section")].map((section) => ({
  section,
  text: plain([...section.querySelectorAll("h2, p, figcaption")].map((part) => part.textContent).join(" ")),
}));

function filter() {
  const words = plain(search.value).split(/\s+/);
  let count = 0;
  for (const { section, text } of sections) {
    const isWanted = !changedOnly.checked || section.classList.contains("changed");
    section.hidden = !(isWanted && words.every((word) => text.includes(word)));
    count += !section.hidden;
  }
  shown.textContent = count < sections.length ? `${count} of ${sections.length} are shown.` : "";
  document.body.classList.toggle("unmarked", !marks.checked);
}

addEventListener("input", ({ target }) => {
  if (target.type === "range") target.parentElement.style.setProperty("--split", `${target.value}%`);
  else filter();
});

// A link must lead somewhere, also to a section that is filtered out.
addEventListener("click", ({ target }) => {
  const link = target.closest("a[href^='#']");
  if (link && document.querySelector(link.getAttribute("href")).hidden) {
    [search.value, changedOnly.checked] = ["", false];
    filter();
  }
});
