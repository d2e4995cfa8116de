// Typed arrays of any kind and from any realm.

/** The class of a value as its own realm names it, so that arrays from a frame or a VM are recognised. */
export function classOf(value: unknown): string {
  return Object.prototype.toString.call(value).slice(8, -1);
}

export function isBuffer(value: unknown): value is ArrayBufferLike {
  return /^(Shared)?ArrayBuffer$/.test(classOf(value));
}

export function bytesOf(data: ArrayBufferView | ArrayBufferLike): Uint8Array {
  // A buffer that has been transferred away cannot even be viewed.
  if (data.byteLength === 0) return new Uint8Array();
  return ArrayBuffer.isView(data)
    ? new Uint8Array(data.buffer, data.byteOffset, data.byteLength)
    : new Uint8Array(data);
}

/** An array of the same kind as `model`, over all of `buffer`. */
export function viewLike<View extends ArrayBufferView>(model: View, buffer: ArrayBufferLike): View {
  return Reflect.construct(Reflect.get(globalThis, classOf(model)), [buffer]);
}

export function joinBytes(parts: readonly Uint8Array[]): Uint8Array {
  const whole = new Uint8Array(parts.reduce((total, part) => total + part.length, 0));
  let offset = 0;
  for (const part of parts) {
    whole.set(part, offset);
    offset += part.length;
  }
  return whole;
}
