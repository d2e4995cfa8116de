// Edits a checkpoint's bytes, to make the versions that only other releases write.

function follow(file, at) {
  return at + file.readUInt32LE(at);
}

function fieldOf(file, table, id) {
  const layout = table - file.readInt32LE(table);
  return table + file.readUInt16LE(layout + 4 + 2 * id);
}

export function withVersion(checkpoint, version) {
  const file = Buffer.from(checkpoint);
  file.writeInt32LE(version, fieldOf(file, follow(file, 0), 0));
  return file;
}
