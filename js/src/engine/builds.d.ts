// Emscripten's JavaScript, which the build supplies.
declare module '*.mjs' {
  const glue: import('../types/glue.js').Glue;
  export default glue;
}

declare const GRADLET_VERSION: string;
