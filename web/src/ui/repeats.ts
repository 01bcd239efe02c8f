// After a button has acted, another may be in its place. So the second half of a double press does nothing.

const DOUBLE_PRESS_MS = 700;

function swallow(event: Event): void {
  event.preventDefault();
  event.stopImmediatePropagation();
}

export function ignoreRepeatedPresses(): void {
  let acted = false;
  const onClick = (event: MouseEvent) => {
    if (event.detail > 1 && acted) return swallow(event);
    // Those that step, such as Zoom in, are meant to be pressed again and again.
    acted = (event.target as Element).closest("button:not(.square)") !== null;
  };
  let enteredMs = -Infinity;
  const onKey = (event: KeyboardEvent) => {
    const isEnter = event.key === "Enter" && !(event.target as Element).closest("a, .square");
    if (isEnter && (event.repeat || event.timeStamp - enteredMs < DOUBLE_PRESS_MS)) swallow(event);
    enteredMs = isEnter ? event.timeStamp : -Infinity;
  };
  addEventListener("click", onClick, true);
  addEventListener("keydown", onKey, true);
  addEventListener("input", () => (enteredMs = -Infinity), true);
}
