export { joinFederation } from './join.js';
export { keepKey } from './kept-key.js';
export { publicKeyOf } from './key.js';
export type * from './options.js';
