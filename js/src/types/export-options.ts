export interface ExportOptions {
  /** Of the model's own file. The default is 'model.onnx'. */
  name?: string;
  /** By default the model has the outputs of `predict`. */
  outputNames?: readonly string[];
}
