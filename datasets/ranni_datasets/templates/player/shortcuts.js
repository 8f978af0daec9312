// Keys that work anywhere on the page, except where the focused control has a use for them.

const SLIDER_KEY = /^(Arrow|Page|Home$|End$)/;

function usesKey(control, key) {
  if (control.matches("input[type=range]")) return SLIDER_KEY.test(key);
  if (control.matches("button, summary, input[type=checkbox]")) return key === " ";
  return control.matches("input, select, textarea");
}

/** `actions` is keyed by names such as "Space", "p", "ArrowLeft" and "Shift+h". */
export function bindShortcuts(actions) {
  document.addEventListener("keydown", (event) => {
    const { key, target, shiftKey } = event;
    if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
    const name = key === " " ? "Space" : key.length === 1 ? key.toLowerCase() : key;
    // Some layouts need Shift to type a sign such as "+".
    const action = (shiftKey && actions[`Shift+${name}`]) || actions[name];
    if (!action || usesKey(target, key)) return;
    event.preventDefault();
    action();
  });
}
