// Streamlit's own links write the page and its parameters to the history in separate steps, so
// that Back lands on half a view. Here a link is one step, and Streamlit follows as it does Back.
const IN_THE_BAR = "[data-testid$=NavLink], [data-testid$=NavDropdownLink]";
const NARROW = matchMedia("(max-width: 640px)");

function open(url) {
  const isNew = url.pathname + url.search !== location.pathname + location.search;
  if (isNew) {
    history.pushState({}, "", url);
    dispatchEvent(new PopStateEvent("popstate"));
  }
  const anchor = url.hash && document.getElementById(url.hash.slice(1));
  if (anchor) anchor.scrollIntoView();
  else document.querySelector("[data-testid=stMain]")?.scrollTo(0, 0);
}

function follow(event) {
  const link = event.target.closest("a[href]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  const { pages, carried } = window.views;
  const url = new URL(link.href);
  if (!pages.some((page) => new URL(`./${page}`, location).href === url.origin + url.pathname)) return;
  event.preventDefault();
  event.stopPropagation();
  if (link.matches(IN_THE_BAR)) {
    url.search = carried;
    document.querySelector("[data-testid=stSidebarCollapseButton] [aria-expanded=true]")?.click();
    link.dispatchEvent(new KeyboardEvent("keydown", { key: "Escape", bubbles: true }));
  }
  open(url);
}

export default function ({ data, setStateValue }) {
  if (data.to) {
    // A script that runs twice must not take the step twice.
    if (window.lastStep !== data.step) open(new URL(data.to, location));
    window.lastStep = data.step;
    return;
  }
  window.views = data;
  document.addEventListener("click", (window.followLink ??= follow), true);
  NARROW.onchange = () => setStateValue("narrow", NARROW.matches);
  if (NARROW.matches !== data.narrow) NARROW.onchange();
}
