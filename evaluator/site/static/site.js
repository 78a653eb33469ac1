// The embed snippets: fill in this site's address if its trust file names none, and offer to copy them.
"use strict";

const UNKNOWN_ADDRESS = "https://site.invalid/";
const address = new URL("..", document.currentScript.src).href;

for (const snippet of document.querySelectorAll(".snippet")) {
  const code = snippet.querySelector("code");
  code.textContent = code.textContent
    .replaceAll(UNKNOWN_ADDRESS, () => address)
    .replaceAll(encodeURIComponent(UNKNOWN_ADDRESS), encodeURIComponent(address));
  if (!navigator.clipboard) continue;
  const button = Object.assign(document.createElement("button"), { className: "button", textContent: "Copy" });
  button.ariaLive = "polite";
  button.addEventListener("click", async () => {
    button.textContent = await navigator.clipboard.writeText(code.textContent).then(() => "Copied", () => "Not allowed");
    setTimeout(() => (button.textContent = "Copy"), 2000);
  });
  snippet.querySelector("h3").after(button);
}
