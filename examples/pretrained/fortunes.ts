// Short texts by topic, from Debian's package fortunes.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';

export function readFortunes(debianPackage: string, topic: string): string[] {
  const texts = readFileSync(join(debianPackage, 'usr/share/games/fortunes', topic), 'utf8').split(/^%$/m);
  return [...new Set(texts.map((text) => text.replace(/\s+/g, ' ').trim()))].filter(
    (text) => text && text.length < 160,
  );
}

export const labelledFortunes = (debianPackage: string, topics: readonly string[], perTopic: number) =>
  topics.flatMap((label) =>
    readFortunes(debianPackage, label)
      .slice(0, perTopic)
      .map((text) => ({ text, label })),
  );
