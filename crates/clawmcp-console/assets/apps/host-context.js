// The page's part of an App's `hostContext`: how things look here.

export const darkScheme = matchMedia("(prefers-color-scheme: dark)");

/** The protocol's variables, and ours that they take their values from. */
const VARIABLES = {
  "--color-background-primary": "--surface",
  "--color-background-secondary": "--sunken",
  "--color-background-tertiary": "--hover",
  "--color-text-primary": "--text",
  "--color-text-secondary": "--muted",
  "--color-text-info": "--info",
  "--color-text-success": "--good",
  "--color-text-warning": "--warn",
  "--color-text-danger": "--bad",
  "--color-border-primary": "--line-strong",
  "--color-border-secondary": "--line",
  "--color-ring-primary": "--info",
  "--border-radius-md": "--radius-small",
  "--border-radius-lg": "--radius",
  "--font-sans": "--sans",
  "--font-mono": "--mono",
};

export function theme() {
  const style = getComputedStyle(document.documentElement);
  // An App that sets no `color-scheme` would always get the light half of `light-dark()`.
  const resolved = (/** @type {string} */ name) =>
    style
      .getPropertyValue(name)
      .trim()
      .replace(/^light-dark\((.+), (.+)\)$/, darkScheme.matches ? "$2" : "$1");
  const variables = Object.fromEntries(Object.entries(VARIABLES).map(([theirs, ours]) => [theirs, resolved(ours)]));
  return { theme: darkScheme.matches ? "dark" : "light", styles: { variables } };
}

export function device() {
  return {
    locale: navigator.language,
    timeZone: Intl.DateTimeFormat().resolvedOptions().timeZone,
    userAgent: "clawmcp",
    platform: "web",
    deviceCapabilities: { touch: navigator.maxTouchPoints > 0, hover: matchMedia("(hover: hover)").matches },
  };
}
