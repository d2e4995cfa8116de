// A conversation as users give it.
import { shown } from '../data/files.js';
import { isRecord, rowError } from '../data/table.js';
import type { Message } from '../types.js';

export function messagesOf(given: unknown, place: string): Message[] {
  let list = given;
  try {
    // A table's cell holds them as JSON.
    if (typeof given === 'string') list = JSON.parse(given);
  } catch {}
  const isMessage = (item: unknown): boolean =>
    isRecord(item) && typeof item.role === 'string' && typeof item.content === 'string';
  if (!Array.isArray(list) || list.length === 0 || !list.every(isMessage))
    throw rowError(
      place,
      `the messages must be a list of { role, content } with texts in both, but there is ${shown(given)}`,
    );
  return list.map((message: Message) => ({ ...message, role: message.role.trim().toLowerCase() }));
}
