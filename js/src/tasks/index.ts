export { readRows } from './data/rows.js';
export { sizeOfDownload } from './open.js';
export { listPictures } from './pictures/examples.js';
export { describeColumns } from './tables/describe.js';
export { Trainer } from './trainer.js';
export type {
  ClassMetrics,
  ColumnDescription,
  Columns,
  Data,
  DataPair,
  DataType,
  DownloadSize,
  EvaluateOptions,
  Files,
  FitOptions,
  Folder,
  ListedFile,
  Message,
  Method,
  Metrics,
  Prediction,
  PredictOptions,
  PrepareOptions,
  Progress,
  ReadOptions,
  Report,
  Rows,
  Task,
  Tasks,
  TrainerOptions,
} from './types.js';
