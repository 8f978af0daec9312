/** The tracks that `pack_tracks` packed, each an Int32Array of `length` values. */
export async function unpackTracks(packed, length) {
  const bytes = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const values = new Int32Array(await new Response(stream).arrayBuffer());
  return Array.from({ length: values.length / length }, (_, place) => {
    const track = values.subarray(place * length, (place + 1) * length);
    for (let row = 1; row < length; row++) track[row] += track[row - 1];
    return track;
  });
}
