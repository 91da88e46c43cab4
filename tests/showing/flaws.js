// Lists text that is below WCAG AA's contrast or is cut off, marks that are too faint, and boxes that scroll.
() => {
  const [TEXT_CONTRAST, MARK_CONTRAST] = [4.5, 3];
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });

  // The browser blends the colours, from the page's background up.
  function luminance(element, colour = "transparent") {
    const layers = [colour];
    for (let own = element; own; own = own.parentElement) layers.unshift(getComputedStyle(own).backgroundColor);
    for (const layer of ["white", ...layers]) {
      canvas.fillStyle = layer;
      canvas.fillRect(0, 0, 1, 1);
    }
    const [red, green, blue] = [...canvas.getImageData(0, 0, 1, 1).data].map((byte) =>
      byte <= 10 ? byte / 255 / 12.92 : ((byte / 255 + 0.055) / 1.055) ** 2.4,
    );
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
  }

  function contrast(element, colour) {
    const both = [luminance(element), luminance(element, colour)];
    return (Math.max(...both) + 0.05) / (Math.min(...both) + 0.05);
  }

  const found = new Set();
  for (const element of document.querySelectorAll("html, main, main :not(style, script, svg :not(text))")) {
    if (!element.checkVisibility()) continue;
    const note = (flaw) => found.add(`${flaw}: ${(element.placeholder ?? element.textContent).trim().slice(0, 40)}`);
    const faint = (colour, least) => contrast(element, colour) < least && note("faint");
    const style = getComputedStyle(element);
    if ([...element.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && node.data.trim())) {
      faint(element instanceof SVGElement ? style.fill : style.color, TEXT_CONTRAST);
      const box = element.getBoundingClientRect();
      if (box.left < 0 || box.right > innerWidth + 1) note("cut off");
    }
    if (element.placeholder) faint(getComputedStyle(element, "::placeholder").color, TEXT_CONTRAST);
    if (element.matches(".tag")) faint(getComputedStyle(element, "::before").backgroundColor, MARK_CONTRAST);
    if (element.matches("html, section, div")) {
      if (element.scrollWidth > element.clientWidth + 1) note("too wide");
      if (style.overflowY !== "visible" && element.scrollHeight > element.clientHeight + 1) note("scrolls");
    }
  }
  return [...found];
}
