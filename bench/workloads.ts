import type { TrainingOptions } from 'gradlet';

/** As bench/prepare.py writes them. bench/networks.py defines them. */
export interface Workload {
  name: string;
  network: string;
  inputType: 'float32' | 'int64';
  /** With the batch size first. */
  inputShape: number[];
  /** 0 if the input is floats. */
  vocabulary: number;
  labelCount: number;
  classCount: number;
  /** And nothing else but adapters. */
  trainsHead: boolean;
  usesSgd: boolean;
  lora?: { rank: number; targets: string[] };
  /** Where its files are, if not in DATA_FOLDER. */
  folder?: string;
  /** Of the products and convolutions in one step. */
  flops: number;
}

export const trainingOptionsOf = ({ lora, trainsHead, usesSgd }: Workload): TrainingOptions => ({
  loss: 'crossEntropy',
  lora,
  trainable: trainsHead ? ['head.weight', 'head.bias'] : undefined,
  optimizer: usesSgd ? { type: 'sgd' } : { type: 'adam', epsilon: 1e-6 },
});

export interface Batch {
  input: Float32Array | BigInt64Array;
  labels: BigInt64Array;
}

/** From the repository's root, which is also the root of the benchmark's pages. */
export const DATA_FOLDER = '/build/bench/data';
export const GPU_FOLDER = '/build/bench/gpu';

export const sizeOf = (shape: readonly number[]): number => shape.reduce((product, size) => product * size, 1);

export const pathOf = ({ folder = DATA_FOLDER }: Workload, file: string): string => `${folder}/${file}`;

export const fetchData = async (workload: Workload, file: string): Promise<ArrayBuffer> =>
  (await fetch(pathOf(workload, file))).arrayBuffer();

export async function fetchBatches(workload: Workload): Promise<Batch[]> {
  const { name, inputType, inputShape, labelCount } = workload;
  const file = await fetchData(workload, `${name}.inputs`);
  const inputs = inputType === 'int64' ? new BigInt64Array(file) : new Float32Array(file);
  const labels = new BigInt64Array(await fetchData(workload, `${name}.labels`));
  const size = sizeOf(inputShape);
  return Array.from({ length: labels.length / labelCount }, (_, index) => ({
    input: inputs.slice(index * size, (index + 1) * size),
    labels: labels.slice(index * labelCount, (index + 1) * labelCount),
  }));
}

/** Makes the feeds, trains on them, and returns the loss. The network `product` is only run, and returns its result. */
export type Step = (batch: Batch) => Promise<number>;

/** A number of threads for WebAssembly, or else the GPU. */
export type Hardware = number | 'webgpu';

/** What each module in bench/engines exports. */
export interface Engine {
  open(workload: Workload, hardware: Hardware): Promise<Step>;
}
