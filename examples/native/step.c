/* Makes training steps on examples/mnist/cnn.onnx through the C interface. Usage: step MODEL */
#include <gradlet/gradlet.h>
#include <stdio.h>
#include <stdlib.h>

static void require(bool succeeded) {
  if (succeeded) return;
  int code = 0;
  const char* message = NULL;
  OrtGetLastError(&code, &message);
  fprintf(stderr, "Error %d: %s\n", code, message);
  exit(1);
}

static GradletTensor* borrow(int type, void* data, size_t size, const size_t* dims, size_t rank) {
  GradletTensor* tensor = OrtCreateTensor(type, data, size, dims, rank, GRADLET_LOCATION_CPU);
  require(tensor != NULL);
  return tensor;
}

int main(int count, char** arguments) {
  require(OrtInit(GradletGetCoreCount(), GRADLET_LOG_WARNING) == GRADLET_OK);
  GradletModel* model = GradletLoadModelFile(count > 1 ? arguments[1] : "cnn.onnx");
  require(model != NULL);
  GradletOptions* options = GradletCreateOptions();
  require(GradletSetStringOption(options, "loss", "crossEntropy") == GRADLET_OK);
  GradletTrainingSession* session = GradletCreateTrainingSession(model, options, NULL, NULL);
  require(session != NULL);
  GradletReleaseOptions(options);
  GradletReleaseModel(model);

  /* A black picture and a white one. */
  float pixels[2][28 * 28] = {{0}};
  for (int i = 0; i < 28 * 28; ++i) pixels[1][i] = 1;
  int64_t labels[2] = {3, 7};
  const size_t dims[] = {2, 1, 28, 28};
  float loss = 0;
  GradletTensor* inputs[] = {borrow(GRADLET_FLOAT32, pixels, sizeof pixels, dims, 4),
                             borrow(GRADLET_INT64, labels, sizeof labels, dims, 1)};
  GradletTensor* output = borrow(GRADLET_FLOAT32, &loss, sizeof loss, NULL, 0);
  for (int step = 1; step <= 30; ++step) {
    require(GradletStep(session, inputs, 2, &output, 1, NULL) == GRADLET_OK);
    if (step % 10 == 0) printf("step %d: loss %g\n", step, loss);
  }

  OrtReleaseTensor(output);
  OrtReleaseTensor(inputs[1]);
  OrtReleaseTensor(inputs[0]);
  OrtTrainingReleaseSession(session);
  return 0;
}
