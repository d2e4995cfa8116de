// Numbers and lists as the page writes them.

export const counted = (count: number, noun: string, plural = `${noun}s`): string =>
  `${count.toLocaleString('en')} ${count === 1 ? noun : plural}`;

export const percent = (share: number): string => `${(100 * share).toFixed(1)}%`;

export const sentence = (text: string): string => `${text.charAt(0).toUpperCase()}${text.slice(1)}`;

export const shapeText = (dims: readonly (number | string)[] = ['any shape']): string => `[${dims.join(', ')}]`;

const isExtreme = (size: number): boolean => size >= 1e15 || (size > 0 && size < 1e-3);

/** Only decimals are rounded away to come down to `digits`. */
export function amount(value: number, digits = 4): string {
  const size = Math.abs(value);
  if (isExtreme(size)) return value.toLocaleString('en', { notation: 'scientific', maximumSignificantDigits: digits });
  return value.toLocaleString(
    'en',
    size >= 10 ** digits ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits },
  );
}

/** Short at any size, as an axis needs it. */
export function shortAmount(value: number): string {
  const size = Math.abs(value);
  if (size < 1e5 || isExtreme(size)) return amount(value, 3);
  return value.toLocaleString('en', { notation: 'compact', maximumSignificantDigits: 3 });
}

export function duration(seconds: number): string {
  if (seconds < 90) return counted(Math.max(1, Math.round(seconds)), 'second');
  return seconds < 5400 ? counted(Math.round(seconds / 60), 'minute') : `${(seconds / 3600).toFixed(1)} hours`;
}

export function byteSize(bytes: number): string {
  if (bytes < 1e6) return `${Math.ceil(bytes / 1e3)} kB`;
  return bytes < 1e9 ? `${amount(bytes / 1e6, bytes < 1e7 ? 2 : 3)} MB` : `${amount(bytes / 1e9, 2)} GB`;
}

export const dateText = (time: number): string =>
  new Date(time).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'short' });

export const shortened = (text: string, length: number): string =>
  text.length > length ? `${text.slice(0, length - 1)}…` : text;

export const quoted = (text: string): string => `“${shortened(text, 60)}”`;

/** The first few of any number of names, so that a message stays a line long. */
export function listed(names: readonly string[], most = 3): string {
  const rest = names.length > most ? [`${(names.length - most).toLocaleString('en')} more`] : [];
  return new Intl.ListFormat('en-GB').format([...names.slice(0, most).map(quoted), ...rest]);
}
