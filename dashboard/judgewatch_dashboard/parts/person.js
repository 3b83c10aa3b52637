const YEAR = 365 * 24 * 3600;

export default function ({ data: { cookie, name } }) {
  // Only a change is written, or an old tab would overwrite a name given in a newer one.
  if (window.keptName === name) return;
  window.keptName = name;
  document.cookie = `${cookie}=${encodeURIComponent(name)}; Path=/; Max-Age=${YEAR}; SameSite=Lax`;
}
