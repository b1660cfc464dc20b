// Tells a tap from a drag, for mouse and finger alike. Points are in 0..1 of the pressed element.

const SLIP_PX = 10; // a finger that means to tap moves this far

// Call it on `pointerdown`. `drag` is told of each move, and `drop` of the last.
export function follow(press, { tap, drag, drop }) {
  if (!press.isPrimary || press.button) return;
  const [start, following] = [pointOf(press), new AbortController()];
  const { currentTarget: element } = press;
  let isDrag = false;
  const on = (type, handle) =>
    addEventListener(
      type,
      (pointer) => pointer.pointerId === press.pointerId && handle(pointer),
      following,
    );
  on("pointermove", (pointer) => {
    isDrag ||=
      Math.hypot(pointer.clientX - press.clientX, pointer.clientY - press.clientY) > SLIP_PX;
    if (isDrag) drag?.(start, pointOf(pointer, element));
  });
  on("pointerup", (pointer) => {
    following.abort();
    if (isDrag) drop?.(start, pointOf(pointer, element));
    else tap?.(start);
  });
  on("pointercancel", () => following.abort());
}

export function pointOf(pointer, element = pointer.currentTarget) {
  const { left, top, width, height } = element.getBoundingClientRect();
  return [(pointer.clientX - left) / width, (pointer.clientY - top) / height];
}
