/* The flat C interface of the gradlet engine.
 *
 * The Ort calls are those of onnxruntime-web's WebAssembly module, with the same meanings. The Gradlet calls
 * add to them. gradlet.hpp wraps them for C++, and examples/native has a whole program.
 *
 * - A call that returns int gives 0 or an error code. One that returns a pointer gives NULL on failure.
 *   OrtGetLastError then tells why. No call aborts on a null, released or wrong kind of handle.
 * - Files and strings that are passed in are copied, so they may be freed at once.
 * - Strings and blocks that are returned belong to the caller, who frees them with OrtFree.
 * - In an array of output tensors, NULL asks for a new tensor, which the caller releases. Any other entry is
 *   written into, and must have the output's type and shape.
 * - A session serves one thread at a time. Separate sessions may run on separate threads.
 */
#ifndef GRADLET_GRADLET_H
#define GRADLET_GRADLET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __EMSCRIPTEN__
#define GRADLET_API __attribute__((used, visibility("default")))
#else
#define GRADLET_API __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef struct GradletBinding GradletBinding;
typedef struct GradletCheckpoint GradletCheckpoint;
typedef struct GradletCursor GradletCursor;
typedef struct GradletGeneration GradletGeneration;
typedef struct GradletInferenceSession GradletInferenceSession;
typedef struct GradletModel GradletModel;
typedef struct GradletFiles GradletFiles;
typedef struct GradletOptions GradletOptions;
typedef struct GradletRunOptions GradletRunOptions;
typedef struct GradletSessionOptions GradletSessionOptions;
typedef struct GradletTensor GradletTensor;
typedef struct GradletTrainingSession GradletTrainingSession;

/* The error codes, which are ONNX Runtime's. */
enum {
  GRADLET_OK = 0,
  GRADLET_FAIL = 1,             /* such as a gradient that is not finite */
  GRADLET_INVALID_ARGUMENT = 2, /* a bad handle, feed, option or checkpoint */
  GRADLET_NO_SUCH_FILE = 3,
  GRADLET_RUNTIME_EXCEPTION = 6, /* memory ran out */
  GRADLET_INVALID_PROTOBUF = 7,  /* the file is not a model */
  GRADLET_NOT_IMPLEMENTED = 9,
  GRADLET_INVALID_GRAPH = 10
};

/* The element types of tensors, which have their ONNX numbers. */
enum {
  GRADLET_FLOAT32 = 1,
  GRADLET_UINT8 = 2,
  GRADLET_INT8 = 3,
  GRADLET_UINT16 = 4,
  GRADLET_INT16 = 5,
  GRADLET_INT32 = 6,
  GRADLET_INT64 = 7,
  GRADLET_STRING = 8,
  GRADLET_BOOL = 9,
  GRADLET_FLOAT16 = 10,
  GRADLET_FLOAT64 = 11,
  GRADLET_UINT32 = 12,
  GRADLET_UINT64 = 13,
  GRADLET_BFLOAT16 = 16
};

enum { GRADLET_LOG_VERBOSE, GRADLET_LOG_INFO, GRADLET_LOG_WARNING, GRADLET_LOG_ERROR, GRADLET_LOG_FATAL };
enum { GRADLET_LOCATION_CPU = 1 };
/* The three graphs of a training session. */
enum { GRADLET_GRAPH_TRAIN, GRADLET_GRAPH_EVAL, GRADLET_GRAPH_PREDICT };

/* The engine */

/* Sets the log level, and the size of the thread pool that all sessions share. Until it is called, that size is 1. */
GRADLET_API int OrtInit(int num_threads, int log_level);
/* The outcome of this thread's last call that can fail. The message is borrowed, and NULL after a success. */
GRADLET_API void OrtGetLastError(int* code, const char** message);
/* What that error blames, as a borrowed JSON object, which may be empty: {option, isUnknown?} for an option's dotted
 * key, {input, row?, batch?} for a number in the data, or {neededBytes, availableBytes} for a step's memory. */
GRADLET_API const char* GradletGetLastErrorDetails(void);
GRADLET_API void OrtFree(void* block);
GRADLET_API int GradletGetThreadCount(void);

/* Tensors, which are dense and in row-major order */

/* Borrows `data` until the tensor is released. For strings it holds pointers to NUL-terminated UTF-8,
 * which are copied. `location` is GRADLET_LOCATION_CPU, or 2 for pinned memory. */
GRADLET_API GradletTensor* OrtCreateTensor(int type, void* data, size_t byte_length, const size_t* dims, size_t rank,
                                           int location);
/* The caller frees `dims`, and borrows `data`. For strings it frees `data` too: that is a block of pointers,
 * followed by the strings that they point to, with no separators and one final NUL. */
GRADLET_API int OrtGetTensorData(GradletTensor* tensor, int* type, void** data, size_t** dims, size_t* rank);
GRADLET_API void OrtReleaseTensor(GradletTensor* tensor);

/* Session and run options. Both may be NULL wherever they are asked for. */

/* An `optimization_level` of 0 turns fusion off. The arena, pattern, mode and path are accepted and ignored. */
GRADLET_API GradletSessionOptions* OrtCreateSessionOptions(size_t optimization_level, bool cpu_arena,
                                                           bool memory_pattern, size_t execution_mode, bool profiling,
                                                           const char* profile_prefix, const char* log_id,
                                                           size_t log_severity, size_t log_verbosity,
                                                           const char* optimized_path);
GRADLET_API int OrtAppendExecutionProvider(GradletSessionOptions* options, const char* name);
GRADLET_API int OrtAddFreeDimensionOverride(GradletSessionOptions* options, const char* name, int value);
GRADLET_API int OrtAddSessionConfigEntry(GradletSessionOptions* options, const char* key, const char* value);
/* The bytes that a step's working memory may take. Values are computed again to fit, and a step that cannot fails. */
GRADLET_API int GradletSetMemoryLimit(GradletSessionOptions* options, double bytes);
/* "float32", the default, or "mixed", which changes only what a GPU does. */
GRADLET_API int GradletSetPrecision(GradletSessionOptions* options, const char* precision);
/* Supplies the side file that a model calls `path`. It is borrowed, not copied, while the options are in use. */
GRADLET_API int GradletAddExternalData(GradletSessionOptions* options, const char* path, const void* data,
                                       size_t length);
GRADLET_API void OrtReleaseSessionOptions(GradletSessionOptions* options);

GRADLET_API GradletRunOptions* OrtCreateRunOptions(size_t log_severity, size_t log_verbosity, bool terminate,
                                                   const char* tag);
GRADLET_API int OrtAddRunConfigEntry(GradletRunOptions* options, const char* key, const char* value);
GRADLET_API void OrtReleaseRunOptions(GradletRunOptions* options);

/* Inference */

GRADLET_API GradletInferenceSession* OrtCreateSession(const void* model, size_t length, GradletSessionOptions* options);
GRADLET_API int OrtGetInputOutputCount(GradletInferenceSession* session, size_t* inputs, size_t* outputs);
GRADLET_API char* OrtGetInputName(GradletInferenceSession* session, size_t index);
GRADLET_API char* OrtGetOutputName(GradletInferenceSession* session, size_t index);
/* Every input must be given, in any order. Only the named outputs are computed. */
GRADLET_API int OrtRun(GradletInferenceSession* session, const char* const* input_names, GradletTensor* const* inputs,
                       size_t input_count, const char* const* output_names, size_t output_count,
                       GradletTensor** outputs, GradletRunOptions* options);
/* Stops profiling. Native builds write the profile to a file, whose name is returned. WebAssembly has no file
 * system, so there the name is empty and GradletEndProfiling is the way to the profile. */
GRADLET_API char* OrtEndProfiling(GradletInferenceSession* session);
GRADLET_API void OrtReleaseSession(GradletInferenceSession* session);

/* A binding keeps its tensors even after their handles are released, but borrowed memory must outlive it. */
GRADLET_API GradletBinding* OrtCreateBinding(GradletInferenceSession* session);
GRADLET_API int OrtBindInput(GradletBinding* binding, const char* name, GradletTensor* tensor);
GRADLET_API int OrtBindOutput(GradletBinding* binding, const char* name, GradletTensor* tensor_or_null, int location);
GRADLET_API void OrtClearBoundOutputs(GradletBinding* binding);
/* `outputs` receives a new handle for each bound output, in the order bound. */
GRADLET_API int OrtRunWithBinding(GradletInferenceSession* session, GradletBinding* binding, size_t output_count,
                                  GradletTensor** outputs, GradletRunOptions* options);
GRADLET_API void OrtReleaseBinding(GradletBinding* binding);

/* Training from ONNX Runtime's artifacts */

GRADLET_API GradletCheckpoint* OrtTrainingLoadCheckpoint(const void* data, size_t length);
/* For a checkpoint that the call above refuses with code 3, because its parameters are in a side file. */
GRADLET_API GradletCheckpoint* GradletLoadCheckpointWithData(const void* data, size_t length, const void* side_file,
                                                             size_t side_length);
/* Or a checkpoint is read in pieces. `allowed_mismatches` is NULL, or lists what may differ from a session that takes
 * it, with commas between: "base", "head", "lora", "optimizer", "checksum" or "all". See docs/saving.md.
 *
 * Without `keeps_values`, which artifacts need, its elements go straight into a plain session and take no memory.
 * `has_outline`, which may be NULL, says when a session can take it. After GradletCreateTrainingSession or
 * GradletLoadCheckpoint, append the rest of the file, or all of it again if it had ended, and end it. The session works
 * again only once that has succeeded, so check a file by reading it to its end first. A file that ends with no outline,
 * as ONNX Runtime's do, has kept its values. */
GRADLET_API GradletCheckpoint* GradletCreateCheckpoint(const char* allowed_mismatches, bool keeps_values);
GRADLET_API int GradletAppendToCheckpoint(GradletCheckpoint* checkpoint, const void* data, size_t length,
                                          bool* has_outline);
/* If it fails with code 3, call it again with the side file, which is otherwise NULL. */
GRADLET_API int GradletEndCheckpoint(GradletCheckpoint* checkpoint, const void* side_file, size_t side_length);
GRADLET_API void OrtTrainingReleaseCheckpoint(GradletCheckpoint* checkpoint);
/* The session trains the checkpoint in place. An absent eval or optimizer model is NULL with length 0. */
GRADLET_API GradletTrainingSession* OrtTrainingCreateSession(GradletSessionOptions* options,
                                                             GradletCheckpoint* checkpoint, const void* train_model,
                                                             size_t train_length, const void* eval_model,
                                                             size_t eval_length, const void* optimizer_model,
                                                             size_t optimizer_length);

/* Plain models */

/* Reads a whole file, with the side files that `options` hold. */
GRADLET_API GradletModel* GradletLoadModel(const void* data, size_t length, GradletSessionOptions* options);
/* Or a model is read in pieces, so that no file is ever in memory beside it: first its own file, for which
 * `side_path` is NULL, then each side file from its start. The first use of the model ends the reading. */
GRADLET_API GradletModel* GradletCreateModel(void);
GRADLET_API int GradletAppendToModel(GradletModel* model, const char* side_path, const void* data, size_t length);
/* Ends the model's own file. The result is a tensor of strings: the paths of the side files not yet begun. */
GRADLET_API GradletTensor* GradletGetMissingSideFiles(GradletModel* model);
/* Fails if such a path leads out of the model's folder. Call it before opening one. */
GRADLET_API int GradletCheckSidePath(const char* path);
/* JSON, in the form that inspectModel has in the JavaScript API. */
GRADLET_API char* GradletInspectModel(GradletModel* model);
/* Takes the weights out of `model`, which can afterwards only be released. */
GRADLET_API GradletInferenceSession* GradletCreateInferenceSession(GradletModel* model, GradletSessionOptions* options);
GRADLET_API void GradletReleaseModel(GradletModel* model);

/* The options of fromModel in the JavaScript API (docs/api.md), under dotted keys such as "optimizer.learningRate".
 * A boolean is 0 or 1. A list has the keys "length", "0", "1", and so on; one item may stand for a list of itself.
 * A regular expression is an object with its "pattern" and the list of its "matches". */
GRADLET_API GradletOptions* GradletCreateOptions(void);
/* The same from a JSON object. */
GRADLET_API GradletOptions* GradletParseOptions(const char* json);
GRADLET_API int GradletSetNumberOption(GradletOptions* options, const char* key, double value);
GRADLET_API int GradletSetStringOption(GradletOptions* options, const char* key, const char* value);
/* For "loss.model", or "loss.N.model" in a list. The options keep what they need, so `model` may be released. */
GRADLET_API int GradletSetModelOption(GradletOptions* options, const char* key, GradletModel* model);
GRADLET_API void GradletReleaseOptions(GradletOptions* options);

/* The names to match regular expressions against, as a tensor of strings. Given `options`, they include those of
 * the weights that a head, adapters or a loss add. */
GRADLET_API GradletTensor* GradletGetPatternNames(GradletModel* model, GradletOptions* options);

/* Takes the weights out of `model`, which can afterwards only be released. `resume_from` may be NULL. */
GRADLET_API GradletTrainingSession* GradletCreateTrainingSession(GradletModel* model, GradletOptions* options,
                                                                 GradletCheckpoint* resume_from,
                                                                 GradletSessionOptions* session_options);

/* Any training session. Inputs and outputs are positional, and complete. */

/* `graph` is one of the GRADLET_GRAPH values. */
GRADLET_API int OrtTrainingGetModelInputOutputCount(GradletTrainingSession* session, size_t* inputs, size_t* outputs,
                                                    int graph);
GRADLET_API char* OrtTrainingGetModelInputOutputName(GradletTrainingSession* session, size_t index, bool is_input,
                                                     int graph);

/* The inputs that may follow those, as a tensor of strings: a decoder's past, and those that a new head made
 * needless. Give none of them, or all, with NULL for any that is left out. */
GRADLET_API GradletTensor* GradletGetOptionalInputNames(GradletTrainingSession* session, int graph);
/* Whether NULL may stand for an input. It may for those, and for "position_ids", which then follows from the mask. */
GRADLET_API int GradletMayLeaveOutInput(GradletTrainingSession* session, size_t index, int graph, bool* may);

/* All of the inputs in their order, as JSON in the form that describeFeeds has in the JavaScript API. `options` may be
 * NULL, or {inputs: [{name, dims}]} with the shapes of the model's own inputs, from which those of labels follow. */
GRADLET_API char* GradletDescribeFeeds(GradletTrainingSession* session, int graph, GradletOptions* options);
/* JSON: {weights, gradients, optimizer, working, total}, the bytes of a train step at those same options. */
GRADLET_API char* GradletEstimateMemory(GradletTrainingSession* session, GradletOptions* options);

/* Computes the outputs, of which the first is the loss, and adds the gradients to those since the last reset. */
GRADLET_API int OrtTrainingRunTrainStep(GradletTrainingSession* session, GradletTensor* const* inputs,
                                        size_t input_count, GradletTensor** outputs, size_t output_count,
                                        GradletRunOptions* options);
/* The outputs with no dropout and with running statistics. */
GRADLET_API int OrtTrainingEvalStep(GradletTrainingSession* session, GradletTensor* const* inputs, size_t input_count,
                                    GradletTensor** outputs, size_t output_count, GradletRunOptions* options);
/* Updates the parameters. Gradients that are not finite are an error, and are discarded. */
GRADLET_API int OrtTrainingOptimizerStep(GradletTrainingSession* session, GradletRunOptions* options);
/* The next train step overwrites the gradients instead of adding to them. */
GRADLET_API int OrtTrainingLazyResetGrad(GradletTrainingSession* session);
/* A train step, an optimizer step and a reset. */
GRADLET_API int GradletStep(GradletTrainingSession* session, GradletTensor* const* inputs, size_t input_count,
                            GradletTensor** outputs, size_t output_count, GradletRunOptions* options);
/* The model's own outputs with the live weights. It takes no labels. */
GRADLET_API int GradletPredict(GradletTrainingSession* session, GradletTensor* const* inputs, size_t input_count,
                               GradletTensor** outputs, size_t output_count, GradletRunOptions* options);

/* The parameters as one float32 tensor. `count` is ignored: the tensor's own size is checked. */
GRADLET_API int OrtTrainingGetParametersSize(GradletTrainingSession* session, size_t* count, bool trainable_only);
GRADLET_API int OrtTrainingCopyParametersToBuffer(GradletTrainingSession* session, GradletTensor* flat, size_t count,
                                                  bool trainable_only);
GRADLET_API int OrtTrainingCopyParametersFromBuffer(GradletTrainingSession* session, GradletTensor* flat, size_t count,
                                                    bool trainable_only);

/* The parameters by name, in the order of the flat tensor. The getters' tensors show the session's live memory. */
GRADLET_API int GradletGetParameterCount(GradletTrainingSession* session, size_t* count);
GRADLET_API char* GradletGetParameterName(GradletTrainingSession* session, size_t index, bool* is_trainable);
/* JSON, in the form that listParameters has in the JavaScript API. */
GRADLET_API char* GradletListParameters(GradletTrainingSession* session);
GRADLET_API GradletTensor* GradletGetParameter(GradletTrainingSession* session, const char* name);
GRADLET_API GradletTensor* GradletGetGradient(GradletTrainingSession* session, const char* name);
/* The setters copy all of the values, or none if one does not fit. */
GRADLET_API int GradletSetParameters(GradletTrainingSession* session, const char* const* names,
                                     GradletTensor* const* values, size_t count);
GRADLET_API int GradletSetGradients(GradletTrainingSession* session, const char* const* names,
                                    GradletTensor* const* values, size_t count);

/* The getter gives the rate of the next optimizer step. The setter sets the rate that a schedule scales. */
GRADLET_API int GradletGetLearningRate(GradletTrainingSession* session, double* rate);
GRADLET_API int GradletSetLearningRate(GradletTrainingSession* session, double rate);
/* Reads the option "schedule". Without one, the rate stays constant. */
GRADLET_API int GradletSetSchedule(GradletTrainingSession* session, GradletOptions* options);
/* From now on optimizer steps add strength * (w - the present w) to each gradient, as FedProx does. 0 ends that. */
GRADLET_API int GradletSetProximalTerm(GradletTrainingSession* session, double strength);

/* A property is one int64, float32 or string. The getter stores a new tensor in `value`, or NULL if there is none. */
GRADLET_API int GradletSetProperty(GradletTrainingSession* session, const char* name, GradletTensor* value);
GRADLET_API int GradletGetProperty(GradletTrainingSession* session, const char* name, GradletTensor** value);

/* These return files, as tensors of uint8. With no names, the exported model has the outputs of GradletPredict. */
GRADLET_API GradletTensor* GradletSaveCheckpoint(GradletTrainingSession* session, bool optimizer_state,
                                                 bool trainable_only);
GRADLET_API GradletTensor* GradletExportModel(GradletTrainingSession* session, const char* const* output_names,
                                              size_t count);

/* The same file as a list of tensors, one after another, with no copy of the weights: they show the session's live
 * memory. Release each, and free the list with OrtFree. */
GRADLET_API GradletTensor** GradletExportModelParts(GradletTrainingSession* session, const char* const* output_names,
                                                    size_t count, size_t* part_count);
/* The same model, of any size, as files to read in pieces. The first is the model, called `name`. External data follows
 * as NAME_data, NAME_data_1 and so on if the model would pass 2 GiB, or if `keeps_external_data` is set and the source
 * had some. With a NULL name there is only ever one file. The files show the session's live weights, so read them
 * before it changes those. */
GRADLET_API GradletFiles* GradletExportFiles(GradletTrainingSession* session, const char* name,
                                             bool keeps_external_data, const char* const* output_names, size_t count);
/* The adapters as PEFT saves them: adapter_config.json, and then adapter_model.safetensors. The files hold copies. */
GRADLET_API GradletFiles* GradletExportAdapter(GradletTrainingSession* session);
/* Takes the weights and the alpha of those two files, whose modules and shapes must be the session's. It drops the
 * gradients, and the optimizer starts afresh. */
GRADLET_API int GradletLoadAdapter(GradletTrainingSession* session, const void* config, size_t config_length,
                                   const void* weights, size_t weights_length);
/* A tensor of strings. */
GRADLET_API GradletTensor* GradletGetFileNames(GradletFiles* files);
GRADLET_API int GradletGetFileSize(GradletFiles* files, size_t index, uint64_t* size);
/* The next piece of a file, of at most 4 MiB, and borrowed until the next. Its length is 0 at the end. */
GRADLET_API int GradletReadFile(GradletFiles* files, size_t index, const void** data, size_t* length);
GRADLET_API void GradletReleaseFiles(GradletFiles* files);

/* A checkpoint of any size, as one file to read in pieces before the session next changes. `progress` is NULL, or
 * becomes its property "gradlet.fit". */
GRADLET_API GradletFiles* GradletSaveCheckpointFile(GradletTrainingSession* session, bool optimizer_state,
                                                    bool trainable_only, const char* progress);
/* Copies a checkpoint into the session, and drops its gradients. Parameters that it lacks stay as they are. */
GRADLET_API int GradletLoadCheckpoint(GradletTrainingSession* session, GradletCheckpoint* checkpoint);

GRADLET_API void OrtTrainingReleaseSession(GradletTrainingSession* session);

/* Generating text with a language model's live weights */

enum { GRADLET_TOKEN_END = -1, GRADLET_TOKEN_NOT_YET = -2 };

/* The prompt is copied. `options` may be NULL, or those of generate in the JavaScript API. */
GRADLET_API GradletGeneration* GradletCreateGeneration(GradletTrainingSession* session, const int32_t* ids,
                                                       size_t count, GradletOptions* options);
/* Runs the model at most once, so that the host can stop between runs. It gives an id or GRADLET_TOKEN_END, or else
 * GRADLET_TOKEN_NOT_YET, as within a long prompt: then call it again. */
GRADLET_API int GradletGetNextToken(GradletGeneration* generation, int32_t* token);
GRADLET_API void GradletReleaseGeneration(GradletGeneration* generation);

/* The loop over a data set. A cursor holds its state. The host gets a task, does its part and finishes it, until the
 * task is GRADLET_TASK_DONE. To stop early, save a checkpoint unless the task `is_saved`. */

enum {
  GRADLET_TASK_DONE,
  GRADLET_TASK_TRAIN,            /* finish it with the batches of one optimizer step */
  GRADLET_TASK_VALIDATE,         /* with a batch of the validation data, or of an evaluation's data */
  GRADLET_TASK_CHECK_VALIDATION, /* likewise, before the first step; a stream may be ended after its first batch */
  GRADLET_TASK_REPORT_STEP,      /* call any callback, which may change the session */
  GRADLET_TASK_REPORT_EPOCH,
  GRADLET_TASK_SAVE /* write a checkpoint with the position of GradletGetFitPosition */
};

typedef struct GradletTask {
  int64_t kind;
  int64_t epoch; /* from 1 */
  int64_t epochs;
  int64_t step;     /* the steps made in this epoch */
  int64_t steps;    /* the steps of an epoch, or 0 while that is not known */
  int64_t examples; /* those that this cursor has trained on */
  /* The batches that the task takes, counted within the epoch. Giving fewer ends a stream. */
  int64_t first_batch;
  int64_t batch_count;
  /* For a whole set, the batches are `rows` in runs of `batch_size`. They are borrowed until the task is finished. */
  int64_t batch_size;
  int64_t row_count;
  int64_t is_saved;
  double loss;      /* in a report, the step's or the epoch's */
  double mean_loss; /* of the epoch so far */
  const uint32_t* rows;
} GradletTask;

/* The options are those of fit in the JavaScript API, where they are numbers and flags, and these:
 *   data: {rows?, name?}         `rows` for a whole set, which the cursor cuts into batches; without it, a stream
 *   validation                   the same, or the share of the data's rows to hold out
 *   checkpoint: {everySteps?, everySeconds?}   without it, no task asks for a save
 *   reportSteps                  false leaves GRADLET_TASK_REPORT_STEP out
 *   keepLosses                   true keeps each step's loss for GradletTakeStepLosses
 * A session may have one fit at a time. */
GRADLET_API GradletCursor* GradletCreateFit(GradletTrainingSession* session, GradletOptions* options);
/* Scores a data set as one large batch. The options are `data`, `batchSize` and `dropLast`. */
GRADLET_API GradletCursor* GradletCreateEvaluation(GradletTrainingSession* session, GradletOptions* options);
/* After the session has loaded a checkpoint, and before the first task: goes on from the position in it, if any. */
GRADLET_API int GradletResumeFit(GradletCursor* cursor);
/* The length of this epoch's stream, if the host knows it. */
GRADLET_API int GradletSetBatchCount(GradletCursor* cursor, size_t count);
GRADLET_API int GradletGetTask(GradletCursor* cursor, GradletTask* task);
/* `inputs` has `input_count` tensors for each batch. If this fails, nothing has changed and the task stays. */
GRADLET_API int GradletFinishTask(GradletCursor* cursor, GradletTensor* const* inputs, size_t input_count,
                                  size_t batch_count);
/* JSON: what fit or evaluate resolves to in the JavaScript API, so far. */
GRADLET_API char* GradletGetCursorResult(GradletCursor* cursor);
/* JSON: [{epoch, step, examples, loss}] for the steps that have ended since the last call. */
GRADLET_API char* GradletTakeStepLosses(GradletCursor* cursor);
/* The `progress` to save a checkpoint with. */
GRADLET_API char* GradletGetFitPosition(GradletCursor* cursor);
GRADLET_API void GradletReleaseCursor(GradletCursor* cursor);

/* The parts of a loop of the host's own */

/* One optimizer step, as if on one batch that joins them all. `inputs` has `input_count` tensors for each batch. Unless
 * its first batch is refused, it drops the gradients from before. */
GRADLET_API int GradletStepOnBatches(GradletTrainingSession* session, GradletTensor* const* inputs, size_t input_count,
                                     size_t batch_count, double* loss);
/* An eval step. For a loss over classes it also counts the labels that were predicted, and those not ignored. */
GRADLET_API int GradletScore(GradletTrainingSession* session, GradletTensor* const* inputs, size_t input_count,
                             double* loss, double* correct, double* counted);
/* 0 if the model takes batches of any size. */
GRADLET_API int GradletGetFixedBatchSize(GradletTrainingSession* session, size_t* size);
/* The key follows from the seed and the steps so far. The same key gives the same order of 0 to count - 1. */
GRADLET_API int GradletGetShuffleKey(GradletTrainingSession* session, uint32_t* key);
GRADLET_API int GradletShuffle(uint32_t key, uint32_t* order, size_t count);
/* A checkpoint with optimizer state, and with `progress` as its property "gradlet.fit". */
GRADLET_API GradletTensor* GradletSaveFitCheckpoint(GradletTrainingSession* session, bool trainable_only,
                                                    const char* progress);

/* Profiling, for either kind of session. The profile is JSON: an array with one object per step of a plan. */
GRADLET_API int GradletStartProfiling(void* session);
GRADLET_API char* GradletEndProfiling(void* session);

#ifndef __EMSCRIPTEN__

/* Only in the native library */

/* These two strings are borrowed. The second names the vector instructions chosen for this machine, such as "AVX2". */
GRADLET_API const char* GradletGetVersion(void);
GRADLET_API const char* GradletGetInstructionSet(void);
/* How many cores this process may use, within its affinity mask and its container's quota. For OrtInit. */
GRADLET_API int GradletGetCoreCount(void);

/* These read a file and its side files: a model's from inside its folder, and a checkpoint's from `path` + ".data". */
GRADLET_API GradletModel* GradletLoadModelFile(const char* path);
GRADLET_API GradletCheckpoint* GradletLoadCheckpointFile(const char* path);
/* This checks the file and holds it open, and each session that takes the checkpoint reads it again, in pieces.
 * `allowed_mismatches` is as in GradletCreateCheckpoint. */
GRADLET_API GradletCheckpoint* GradletOpenCheckpointFile(const char* path, const char* allowed_mismatches);

/* A JSON object with the value of each dotted key. */
GRADLET_API char* GradletListOptions(GradletOptions* options);
/* Fills in the "matches" of each "pattern" in `options`, so call it before GradletCreateTrainingSession. A pattern is
 * an ECMAScript regular expression, bare or as /.../ or /.../i, and may match any part of a name. */
GRADLET_API int GradletMatchPatterns(GradletModel* model, GradletOptions* options);

/* OrtTrainingCreateSession for models that are loaded already. It takes their weights, and the last two may be NULL. */
GRADLET_API GradletTrainingSession* GradletCreateArtifactSession(GradletCheckpoint* checkpoint,
                                                                 GradletModel* train_model, GradletModel* eval_model,
                                                                 GradletModel* optimizer_model,
                                                                 GradletSessionOptions* options);
/* GradletFinishTask for tensors that hold the whole set along their first axis. Scalars pass to every batch. */
GRADLET_API int GradletFinishTaskFromTable(GradletCursor* cursor, GradletTensor* const* inputs, size_t input_count);
/* The size that a cursor would use. `asked` is 0 for the default. */
GRADLET_API int GradletChooseBatchSize(GradletTrainingSession* session, size_t asked, size_t* size);
/* Starts dropout and shuffling again from `seed`, as the option "seed" does for a plain model. */
GRADLET_API int GradletSetSeed(GradletTrainingSession* session, int64_t seed);

/* The required inputs as JSON, as in GradletInspectModel. Those that a loss adds have the type "undefined". */
GRADLET_API char* GradletInspectInputs(GradletTrainingSession* session, int graph);
/* JSON: {nominal, parameters: [{name, type, dims, trainable, moments}], optimizer: {steps, learningRate} or null,
 * properties: {name: value}}. `moments` counts the optimizer's tensors for that parameter. */
GRADLET_API char* GradletInspectCheckpoint(GradletCheckpoint* checkpoint);

#endif

#ifdef __cplusplus
}
#endif

#endif
