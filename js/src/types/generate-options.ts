export interface GenerateOptions {
  /** The most tokens to yield. The default is 256. */
  maxTokens?: number;
  /** The default, 0, always takes the likeliest token. */
  temperature?: number;
  /** Samples only among this many of the likeliest tokens. */
  topK?: number;
  /** Then only among the fewest whose probabilities add up to this. */
  topP?: number;
  /** Ids that end the text. They are not yielded. */
  stop?: readonly number[];
  /** The same seed samples the same tokens. */
  seed?: number;
  signal?: AbortSignal;
}
