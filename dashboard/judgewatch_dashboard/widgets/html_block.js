// `data` is HTML from `html_block` in component.py.
export default function ({ data, parentElement, setTriggerValue }) {
  const holder = (parentElement.holder ??= document.createElement("div"));
  if (!holder.isConnected) parentElement.append(holder);
  // Drawing the same HTML again would close what the reader has opened.
  if (holder.drawn !== data) holder.innerHTML = holder.drawn = data;
  holder.onclick = (event) => {
    const button = event.target.closest("button");
    if (button) setTriggerValue("pressed", button.value);
  };
}
