/** One step of a compiled plan, with the time spent in it. */
export interface ProfileEntry {
  /** `train`, `eval`, `predict`, `optimizer` or `run`. */
  computation: string;
  /** The name and the operator of the ONNX node that the step came from. Empty if gradlet added the step. */
  node: string;
  operator: string;
  kernel: string;
  /** Per call, for matrix products and convolutions; otherwise 0. */
  flops: number;
  /** The working memory that the step's results take. Later steps reuse it. */
  bytes: number;
  /** The working memory of the step's whole plan. */
  workingBytes: number;
  calls: number;
  /** Over all calls. */
  milliseconds: number;
}
