import type { Parser } from '../arguments.js';
import { labelled } from '../mistakes.js';
import { Arithmetic } from './arithmetic.js';
import { Movement } from './movement.js';
import { Reductions } from './reductions.js';
import { Term, term } from './term.js';

/** A tensor of the model that is being written, with PyTorch's methods. It has a type and a shape, but no data yet. */
export class Value extends Reductions {}

export const value = term() as unknown as Parser<Value>;

for (const { prototype } of [Term, Arithmetic, Movement, Reductions]) labelled(prototype);
