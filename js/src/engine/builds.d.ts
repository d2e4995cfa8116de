// Emscripten's JavaScript, which the build supplies.
declare module '*.mjs' {
  const factory: import('../types/engine-module.js').ModuleFactory;
  export default factory;
}

declare const GRADLET_VERSION: string;
