import { env } from './env-object.js';
import { LOG_LEVELS } from './log-levels.js';

export type { Env, Tilings, WasmFlags, WebGpuFlags } from './env-object.js';
export type { LogLevel } from './log-levels.js';
export { env, LOG_LEVELS };

const warned = new Set<string>();

export function warnOnce(message: string): void {
  if (LOG_LEVELS.indexOf(env.logLevel) > LOG_LEVELS.indexOf('warning') || warned.has(message)) return;
  warned.add(message);
  console.warn(`[gradlet warning] ${message}`);
}
