/** As bench/prepare.py writes them. bench/networks.py defines them. */
export interface Workload {
  name: string;
  network: string;
  inputType: 'float32' | 'int64';
  /** With the batch size first. */
  inputShape: number[];
  labelCount: number;
  /** Of the products and convolutions in one step. */
  flops: number;
}

export interface Batch {
  input: Float32Array | BigInt64Array;
  labels: BigInt64Array;
}

/** From the repository's root, which is also the root of the benchmark's pages. */
export const DATA_FOLDER = '/build/bench/data';

export const sizeOf = (shape: readonly number[]): number => shape.reduce((product, size) => product * size, 1);

export const fetchData = async (path: string): Promise<ArrayBuffer> =>
  (await fetch(`${DATA_FOLDER}/${path}`)).arrayBuffer();

export async function fetchBatches({ name, inputType, inputShape, labelCount }: Workload): Promise<Batch[]> {
  const file = await fetchData(`${name}.inputs`);
  const inputs = inputType === 'int64' ? new BigInt64Array(file) : new Float32Array(file);
  const labels = new BigInt64Array(await fetchData(`${name}.labels`));
  const size = sizeOf(inputShape);
  return Array.from({ length: labels.length / labelCount }, (_, index) => ({
    input: inputs.slice(index * size, (index + 1) * size),
    labels: labels.slice(index * labelCount, (index + 1) * labelCount),
  }));
}

/** Makes the feeds, trains on them, and returns the loss. */
export type Step = (batch: Batch) => Promise<number>;

/** A number of threads for WebAssembly, or else the GPU. */
export type Hardware = number | 'webgpu';

/** What each module in bench/engines exports. */
export interface Engine {
  open(workload: Workload, hardware: Hardware): Promise<Step>;
}
