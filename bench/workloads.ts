export interface Workload {
  /** A folder of bench/models. tools/fixtures/models.py defines the networks. */
  model: string;
  batchSize: number;
  exampleShape: number[];
  /** Of the products and convolutions, forward and backward, without the first layer's input gradient. */
  megaflopsPerStep: number;
}

export const WORKLOADS: Record<string, Workload> = {
  mlp64: { model: 'mlp', batchSize: 64, exampleShape: [784], megaflopsPerStep: 102.3 },
  mlp8: { model: 'mlp', batchSize: 8, exampleShape: [784], megaflopsPerStep: 12.8 },
  cnn: { model: 'cnn', batchSize: 32, exampleShape: [1, 28, 28], megaflopsPerStep: 799.9 },
};
