// The build puts these beside the bundle.
declare module '*.mjs' {
  const factory: import('./module.js').ModuleFactory;
  export default factory;
}

declare const GRADLET_VERSION: string;
