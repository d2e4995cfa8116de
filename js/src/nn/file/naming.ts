// Gives every tensor, node and value of a file a name of its own.
import type { Scope, Source } from '../values/graph.js';

export class Names {
  readonly #taken: Set<string>;
  /** The last number that was put after each wanted name. */
  readonly #suffixes = new Map<string, number>();
  readonly #prefixes = new Map<Scope, string>();

  /** The layers are numbered in the order in which they were made. */
  constructor(reserved: readonly string[], sources: readonly Source[]) {
    this.#taken = new Set(reserved);
    const scopes = [...new Set(sources.flatMap(({ scope }) => scope ?? []))];
    for (const scope of scopes.sort((a, b) => a.id - b.id)) this.prefixOf(scope);
  }

  /** `wanted`, or else `wanted_1`, `wanted_2` and so on, each with `ending` after it. */
  take(wanted: string, ending = ''): string {
    let suffix = this.#suffixes.get(wanted + ending) ?? 0;
    const name = (): string => (suffix === 0 ? wanted : `${wanted}_${suffix}`) + ending;
    while (this.#taken.has(name())) suffix++;
    this.#suffixes.set(wanted + ending, suffix);
    this.#taken.add(name());
    return name();
  }

  /** Such as `transformerEncoderLayer_1.self_attn.`. */
  prefixOf(scope: Scope | undefined): string {
    if (!scope) return '';
    const prefix = this.#prefixes.get(scope) ?? this.take(this.prefixOf(scope.parent) + scope.name, '.');
    this.#prefixes.set(scope, prefix);
    return prefix;
  }
}
