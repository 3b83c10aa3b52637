const YEAR = 365 * 24 * 3600;

// Enter ends the name, so that a key pressed next is not added to it.
function leaveNameBox(event) {
  if (event.key !== "Enter" || event.isComposing) return;
  if (event.target.closest(".st-key-_name")) event.target.blur();
}

export default function ({ data: { cookie, name } }) {
  document.addEventListener("keydown", (window.leaveNameBox ??= leaveNameBox));
  // Only a change is written, or an old tab would overwrite a name given in a newer one.
  if (window.keptName === name) return;
  window.keptName = name;
  document.cookie = `${cookie}=${encodeURIComponent(name)}; Path=/; Max-Age=${YEAR}; SameSite=Lax`;
}
