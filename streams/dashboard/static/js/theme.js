// Light or dark: the system's choice, until the reader makes their own.

const KEY = "slopestream.theme";
const system = matchMedia("(prefers-color-scheme: dark)");
const root = document.documentElement;
const systemTheme = () => (system.matches ? "dark" : "light");

function apply() {
  root.dataset.theme = localStorage.getItem(KEY) ?? systemTheme();
  dispatchEvent(new Event("themechange"));
}

export function toggleTheme() {
  const wanted = root.dataset.theme === "dark" ? "light" : "dark";
  if (wanted === systemTheme()) localStorage.removeItem(KEY);
  else localStorage.setItem(KEY, wanted);
  apply();
}

system.addEventListener("change", apply);
apply();
