// Turn through the rest of a presentation, or only its `current` slide, with the answers open.
// Returns how many pages there were, and what was cut off, never shown, or too small.
async (current) => {
  const root = document.querySelector(".teachkit-slides");
  const slide = root.querySelector(".slide");
  const counter = () => root.querySelector("footer output").textContent;
  const frame = () => new Promise(requestAnimationFrame);
  const smallest = 15; // pixels, for anything but a formula's indices

  async function settled() {
    while (root.ariaBusy === "true") await frame();
    slide.querySelectorAll("details").forEach((answer) => (answer.open = true));
    await Promise.all([...slide.querySelectorAll("img")].map((image) => image.decode()));
    await document.fonts.ready;
    for (let before = null; before !== slide.innerHTML + counter(); await frame(), await frame()) {
      before = slide.innerHTML + counter();
    }
  }

  // Each line of text, image, formula and control, with its box.
  function* pieces() {
    const walker = document.createTreeWalker(slide, NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
      const { currentNode: text } = walker;
      const parent = text.parentElement;
      if (!text.data.trim() || !parent.checkVisibility() || parent.closest("mjx-container")) continue;
      const range = new Range();
      range.setStart(text, 0);
      range.setEnd(text, text.data.trimEnd().length);
      const size = parseFloat(getComputedStyle(parent).fontSize) * parent.currentCSSZoom;
      for (const box of range.getClientRects()) yield { name: text.data.slice(0, 30), box, size };
    }
    for (const each of slide.querySelectorAll("img, mjx-math, .noUi-target, select")) {
      for (const box of each.getClientRects()) yield { name: each.tagName, box, size: Infinity };
    }
  }

  root.style.opacity = 0; // laid out as usual, but not painted, which is quicker
  const faults = new Set();
  let pages = 0;
  for (;;) {
    await settled();
    while (/page (?!1 )/.test(counter())) root.querySelector("[name=back]").click();
    const [number, total] = counter().match(/\d+/g);
    const count = Number(counter().match(/of (\d+)/)?.[1] ?? 1);
    const screen = slide.getBoundingClientRect();
    const seen = new Set();
    for (let page = 0; page < count; page++, pages++) {
      if (page) root.querySelector("[name=next]").click();
      [...pieces()].forEach(({ name, box, size }, index) => {
        const across = box.left >= screen.left - 2 && box.right <= Math.min(screen.right, innerWidth) + 2;
        const down = box.top >= screen.top - 4 && box.bottom <= Math.min(screen.bottom, innerHeight) + 4;
        if (across && down) seen.add(index);
        if (size < smallest) faults.add(`slide ${number}: text of ${size.toFixed(0)} px`);
        if (page === count - 1 && !seen.has(index)) faults.add(`slide ${number}: cut off: ${name}`);
      });
    }
    if (current || number === total) {
      root.style.opacity = 1;
      return { slides: Number(total), pages, faults: [...faults] };
    }
    root.querySelector("[name=next]").click();
  }
}
