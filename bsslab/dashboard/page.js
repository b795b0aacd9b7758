// What a dashboard needs of the browser: its size, its address, its keys and its kernel's health.
(() => {
  const WIDTH = 1240, HEIGHT = 680;  // the layout's, in CSS pixels before it is enlarged
  const SHORTCUTS = {p: "Play", Escape: "Pause", s: "Step", r: "Reset"};
  const config = JSON.parse(document.getElementById("jupyter-config-data").textContent);

  // Fill a projector. Once only, so that the browser's own zoom still works afterwards.
  const zoom = Math.max(1, Math.min(innerWidth / (WIDTH + 30), innerHeight / HEIGHT));
  document.body.style.setProperty("--bsslab-zoom", zoom);
  // bqplot lays a chart out in the size it measures on screen, and would be enlarged twice.
  HTMLDivElement.prototype.getBoundingClientRect = function () {
    const box = Element.prototype.getBoundingClientRect.call(this);
    if (!this.classList.contains("bqplot")) return box;
    return new DOMRect(box.x, box.y, this.offsetWidth, this.offsetHeight);
  };

  // The address bar is the link to the view, without the token.
  const address = () => new URL(document.querySelector(".bsslab-address a")?.href ?? location.href);
  setInterval(() => {
    if (address().href !== location.href) history.replaceState(null, "", address());
    for (const handle of document.querySelectorAll(".noUi-handle:not([aria-label])"))
      handle.ariaLabel = handle.closest(".widget-slider").querySelector("label").textContent;
    const title = document.querySelector(".bsslab-bar h1")?.textContent;
    if (title && title !== document.title) document.title = title;
  }, 400);

  document.addEventListener("click", async ({target}) => {
    const link = address();
    if (target.dataset.do === "theme") {
      link.searchParams.set("theme", link.searchParams.has("theme") ? "light" : "dark");
      location.assign(link);
    } else if (target.dataset.do === "copy") {
      if (!navigator.clipboard) return prompt("Copy this link", link);  // as over plain HTTP
      await navigator.clipboard.writeText(link);
      target.textContent = "Copied";
      setTimeout(() => (target.textContent = "Copy link"), 1500);
    }
  });

  document.addEventListener("keydown", (event) => {
    const typing = event.target.matches("select, input:not([type=checkbox]), [contenteditable]");
    if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
    for (const button of document.querySelectorAll(".bsslab-buttons button"))
      if (button.textContent === SHORTCUTS[event.key]) button.click();
  });

  const health = setInterval(async () => {
    const kernel = `${config.baseUrl}api/kernels/${config.kernelId}?no_track_activity=1`;
    if (!document.querySelector(".bsslab") || (await fetch(kernel).catch(() => null))?.ok) return;
    clearInterval(health);
    document.querySelector(".bsslab-bar nav").insertAdjacentHTML(
      "afterend",
      '<p role="alert">This lab was stopped, as idle ones are. Reload the page to go on with the same settings.</p>',
    );
  }, 5000);
})();
