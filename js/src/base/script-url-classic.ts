// What the script-tag build has for import.meta.url.

// After importScripts, only the stack knows where the script came from.
const scriptUrl: string =
  (globalThis.document?.currentScript as HTMLScriptElement | null)?.src ||
  /https?:\/\/.*?(?=:\d+:\d+)/.exec(new Error().stack ?? '')?.[0] ||
  globalThis.location?.href;

export { scriptUrl as 'import.meta.url' };
