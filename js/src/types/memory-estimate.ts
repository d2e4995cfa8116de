/** The bytes that a train step needs. */
export interface MemoryEstimate {
  /** As they are stored, so 4-bit weights take half a byte each. */
  weights: number;
  gradients: number;
  optimizer: number;
  /** What a step computes and keeps for its backward pass. The session option `memoryLimit` bounds this. */
  working: number;
  total: number;
}
