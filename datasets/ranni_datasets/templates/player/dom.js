// The page's data, and small helpers for its elements.

export const element = (id) => document.getElementById(id);
export const data = JSON.parse(element("data").textContent);
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** A new element. Children that are strings stay text, whatever they hold. */
export function make(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Fill a `.bar` to a share from 0 to 1, or mark it as unknown. */
export function fillBar(bar, share) {
  bar.classList.toggle("unknown", share === null);
  bar.style.setProperty("--share", clamp(share ?? 0, 0, 1));
}
