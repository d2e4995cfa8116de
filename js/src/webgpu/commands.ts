// What the engine asks of the GPU. src/gpu/commands.cpp writes these. Buffers and programs go by number, offsets and
// sizes are in bytes, and an address is one in the engine's memory.

/** Binding 0 is `parameters`, binding 1 the status buffer, and the rest are `buffers`. */
export interface Dispatch {
  source: number;
  workgroups: [x: number, y: number, z: number];
  buffers: number[];
  parameters: number[];
  /** The bytes that binding 0 must have, which may be more than `parameters` fill. */
  parameterRoom: number;
  writesStatus: boolean;
}

export type Command =
  /** It replaces any buffer of that number. */
  | [name: 'buffer', buffer: number, size: number]
  | [name: 'program', program: number, sources: string[], dispatches: Dispatch[]]
  | [name: 'release', bufferOrProgram: number]
  /** It takes effect before everything since the last `submit`. */
  | [name: 'write', buffer: number, offset: number, size: number, address: number]
  /** `output` is the position among the caller's outputs, or -1, and `type` its number in ONNX. */
  | [name: 'read', buffer: number, offset: number, size: number, address: number, output: number, type: number]
  | [name: 'copy', to: number, toOffset: number, size: number, from: number, fromOffset: number]
  | [name: 'clear', buffer: number, offset: number, size: number]
  /** Unless `address` is 0, it gets the seconds of each dispatch, as doubles. */
  | [name: 'run', program: number, address: number]
  | [name: 'submit'];

export interface Orders {
  commands: Command[];
  /** The engine collects the GPU's answer by it. */
  number: number;
  /** The call needs that answer, and is to be made again once it has been collected. */
  waits: boolean;
  /** Memory ran out in the middle of a run's commands. */
  isBroken: boolean;
}

export const STATUS_BUFFER = 0;
