// Tensors as values that can pass between a test and its page.

function mapValues(value, convert) {
  if (Array.isArray(value)) return value.map(convert);
  if (value?.constructor !== Object) return value;
  return Object.fromEntries(Object.entries(value).map(([key, member]) => [key, convert(member)]));
}

export function toWire(value) {
  if (!(value?.dims && value.location)) return mapValues(value, toWire);
  const { type, dims, data } = value;
  const elements = type === 'string' ? data : new Uint8Array(data.buffer, data.byteOffset, data.byteLength).slice();
  return { tensor: type, dims: [...dims], elements };
}

export function fromWire(value, Tensor) {
  if (!value?.tensor) return mapValues(value, (member) => fromWire(member, Tensor));
  const { tensor: type, dims, elements } = value;
  const Elements = new Tensor(type, []).data.constructor;
  return new Tensor(type, type === 'string' ? elements : new Elements(new Uint8Array(elements).buffer), dims);
}
