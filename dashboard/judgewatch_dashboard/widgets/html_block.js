// `data` is HTML from html_block.py.
export default function ({ data, parentElement, setTriggerValue }) {
  const holder = (parentElement.holder ??= document.createElement("div"));
  if (!holder.isConnected) parentElement.append(holder);
  // Drawing the same HTML again would close what the reader has opened.
  if (holder.drawn !== data) holder.innerHTML = holder.drawn = data;
  holder.onclick = (event) => {
    const button = event.target.closest("button");
    const link = event.target.closest("a:not([target])");
    const wantsNewTab = event.ctrlKey || event.metaKey || event.shiftKey;
    if (button) {
      setTriggerValue("pressed", button.value);
    } else if (link && !wantsNewTab) {
      event.preventDefault(); // Loading the URL would start a new session, with no way back.
      setTriggerValue("link", link.getAttribute("href"));
    }
  };
}
