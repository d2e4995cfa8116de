// The type of the Emscripten module. The calls are documented in include/gradlet.

/** Handles, pointers, sizes and flags all cross as numbers. */
type Call = (...values: (number | boolean)[]) => number;

export type CallName =
  | 'OrtInit'
  | 'OrtGetLastError'
  | 'OrtFree'
  | 'OrtCreateTensor'
  | 'OrtGetTensorData'
  | 'OrtCreateSessionOptions'
  | 'OrtAddFreeDimensionOverride'
  | 'OrtAddSessionConfigEntry'
  | 'OrtCreateRunOptions'
  | 'OrtAddRunConfigEntry'
  | 'OrtGetInputOutputCount'
  | 'OrtGetInputName'
  | 'OrtGetOutputName'
  | 'OrtRun'
  | 'OrtTrainingLoadCheckpoint'
  | 'OrtTrainingCreateSession'
  | 'OrtTrainingGetModelInputOutputCount'
  | 'OrtTrainingGetModelInputOutputName'
  | 'OrtTrainingRunTrainStep'
  | 'OrtTrainingEvalStep'
  | 'OrtTrainingOptimizerStep'
  | 'OrtTrainingLazyResetGrad'
  | 'OrtTrainingGetParametersSize'
  | 'OrtTrainingCopyParametersToBuffer'
  | 'OrtTrainingCopyParametersFromBuffer'
  | 'GradletGetThreadCount'
  | 'GradletCreateModel'
  | 'GradletAppendToModel'
  | 'GradletGetMissingSideFiles'
  | 'GradletCheckSidePath'
  | 'GradletInspectModel'
  | 'GradletCreateInferenceSession'
  | 'GradletSetModelOption'
  | 'GradletGetPatternNames'
  | 'GradletGetOptionalInputNames'
  | 'GradletCreateTrainingSession'
  | 'GradletStep'
  | 'GradletPredict'
  | 'GradletListParameters'
  | 'GradletSetProximalTerm'
  | 'GradletGetParameter'
  | 'GradletGetGradient'
  | 'GradletSetParameters'
  | 'GradletSetGradients'
  | 'GradletGetLearningRate'
  | 'GradletSetLearningRate'
  | 'GradletSetSchedule'
  | 'GradletSetProperty'
  | 'GradletGetProperty'
  | 'GradletSaveCheckpoint'
  | 'GradletLoadCheckpoint'
  | 'GradletExportModelParts'
  | 'GradletAddExternalData'
  | 'GradletLoadCheckpointWithData'
  | 'GradletSaveFitCheckpoint'
  | 'GradletGetLastErrorDetails'
  | 'GradletParseOptions'
  | 'GradletDescribeFeeds'
  | 'GradletCreateFit'
  | 'GradletCreateEvaluation'
  | 'GradletResumeFit'
  | 'GradletSetBatchCount'
  | 'GradletGetTask'
  | 'GradletFinishTask'
  | 'GradletGetCursorResult'
  | 'GradletGetFitPosition'
  | 'GradletUseDevice'
  | 'GradletTakeCommands'
  | 'GradletStartProfiling'
  | 'GradletEndProfiling';

export type ReleaseName =
  | 'OrtFree'
  | 'OrtReleaseTensor'
  | 'OrtReleaseSessionOptions'
  | 'OrtReleaseRunOptions'
  | 'OrtReleaseSession'
  | 'OrtTrainingReleaseCheckpoint'
  | 'OrtTrainingReleaseSession'
  | 'GradletReleaseCursor'
  | 'GradletReleaseModel'
  | 'GradletReleaseOptions';

export type EngineModule = { [Name in CallName | ReleaseName as `_${Name}`]: Call } & {
  wasmMemory: WebAssembly.Memory;
  _malloc(size: number): number;
  stackSave(): number;
  stackAlloc(size: number): number;
  stackRestore(top: number): void;
  UTF8ToString(pointer: number, maxBytes?: number): string;
};
