// Marks on the browser's performance timeline, under onnxruntime-web's names.
import { env } from './env.js';

export function TRACE(deviceType: string, label: string): void {
  if (env.trace ?? env.wasm.trace) console.timeStamp(`${deviceType}::ORT::${label}`);
}

export function TRACE_FUNC_BEGIN(label = ''): void {
  TRACE('CPU', `FUNC_BEGIN::${label}`);
}

export function TRACE_FUNC_END(label = ''): void {
  TRACE('CPU', `FUNC_END::${label}`);
}
