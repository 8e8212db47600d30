document.getElementById("filter").addEventListener("input", (event) => {
  const words = event.target.value.toLowerCase().split(/\s+/);
  for (const element of document.querySelectorAll("[data-search]")) {
    const text = element.dataset.search.toLowerCase();
    element.hidden = !words.every((word) => text.includes(word));
  }
});

for (const button of document.querySelectorAll(".reproduce button")) {
  button.addEventListener("click", async () => {
    const command = button.previousElementSibling;
    // Left selected for Ctrl-C, since a page served over plain HTTP may not use the clipboard.
    getSelection().selectAllChildren(command);
    await navigator.clipboard.writeText(command.textContent);
    button.textContent = "Copied";
  });
}

function revealLinkedTest() {
  const target = document.getElementById(location.hash.slice(1));
  for (let element = target; element; element = element.parentElement) {
    element.hidden = false;
    if (element.tagName === "DETAILS") element.open = true;
  }
  target?.scrollIntoView();
}
addEventListener("hashchange", revealLinkedTest);
revealLinkedTest();
