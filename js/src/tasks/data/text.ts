// The text of a file of examples.
import { invalidArgument } from '../../base/errors.js';

export function textOf(bytes: Uint8Array, name: string): string {
  const text = new TextDecoder().decode(bytes);
  // The decoder marks bytes that are not UTF-8. A file may also hold that mark itself, which a strict decoder accepts.
  try {
    if (text.includes('\ufffd')) new TextDecoder('utf-8', { fatal: true }).decode(bytes);
    // Files that were joined each bring their byte-order mark.
    if (!text.includes('\0')) return text.replace(/^\ufeff+/gm, '');
  } catch {}
  const line = text.slice(0, text.search(/[\ufffd\0]/)).split('\n').length;
  throw invalidArgument(`In line ${line} of ${name}, the text is not UTF-8. Save the file as UTF-8 ("CSV UTF-8").`);
}
