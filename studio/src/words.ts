export const counted = (count: number, noun: string, plural = `${noun}s`): string =>
  `${count.toLocaleString('en')} ${count === 1 ? noun : plural}`;

export const percent = (share: number): string => `${(100 * share).toFixed(1)}%`;

export const shapeText = (dims: readonly (number | string)[] = ['any shape']): string => `[${dims.join(', ')}]`;

export function duration(seconds: number): string {
  if (seconds < 90) return `${Math.ceil(seconds)} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

export function explain(error: unknown): string {
  return (error instanceof Error ? error.message : String(error)).replace(/^ERROR_CODE: \d+, ERROR_MESSAGE: /, '');
}
