// A conversation as users give it.
import { shown } from '../data/files.js';
import { isRecord, keyOf, rowError } from '../data/table.js';
import type { Message } from '../types.js';

function toMessage(given: unknown, place: string): Message {
  if (!isRecord(given)) throw rowError(place, `there is ${shown(given)} in place of { role, content }`);
  const textUnder = (name: string): string => {
    const value = given[name] ?? Object.entries(given).find(([key]) => keyOf(key) === name)?.[1];
    if (typeof value === 'string') return value;
    throw rowError(place, value === undefined ? `there is no '${name}'` : `'${name}' is ${shown(value)}, not a text`);
  };
  return { ...given, role: textUnder('role').trim().toLowerCase(), content: textUnder('content') };
}

export function messagesOf(given: unknown, place: string): Message[] {
  let list = given;
  try {
    // A table's cell holds them as JSON.
    if (typeof given === 'string') list = JSON.parse(given);
  } catch {}
  if (!Array.isArray(list))
    throw rowError(place, `the messages must be a list of { role, content }, but there is ${shown(given)}`);
  if (list.length === 0) throw rowError(place, 'the list of messages is empty');
  return list.map((message, at) => toMessage(message, `message ${at + 1} of ${place}`));
}
