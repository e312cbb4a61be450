/** Saves what `produce` writes, in bytes, as one file, or nothing if it fails. It streams into the browser's storage, not the page's memory. */
export async function saveFile(name, type, otherWay, produce) {
  const { readable, writable } = new TransformStream();
  const writer = writable.getWriter(), file = new Response(readable, { headers: { "Content-Type": type } }).blob();
  const noRoom = () => Promise.reject(new Error(`the browser has no room for the file; use ${otherWay}`));
  file.catch(() => {}); // It is awaited only if all goes well.
  try {
    await produce((bytes) => writer.write(bytes).catch(noRoom));
    await writer.close();
  } catch (error) {
    await writer.abort();
    throw error;
  }
  const href = URL.createObjectURL(await file.catch(noRoom));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
