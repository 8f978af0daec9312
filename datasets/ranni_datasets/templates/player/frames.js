const LONGEST_FRAME_S = 0.25; // A tab that was hidden goes on from where it was.

/** Call `advance(passedS)` before each frame for as long as `running()`. Returns what starts it. */
export function frameLoop(running, advance) {
  let request = null;
  const frame = (thenMs, nowMs) => {
    if (!running()) return;
    request = requestAnimationFrame((nextMs) => frame(nowMs, nextMs));
    advance(Math.min((nowMs - thenMs) / 1000, LONGEST_FRAME_S));
  };
  return () => {
    cancelAnimationFrame(request);
    request = requestAnimationFrame((nowMs) => frame(nowMs, nowMs));
  };
}
