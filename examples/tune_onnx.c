// Teaches an ONNX image classifier new classes within 64 MiB of tensors, and saves it as an ONNX file:
//
//   tune_onnx MODEL.onnx IMAGES SIDE CLASSES OUT.onnx
//
// IMAGES has records like those of CIFAR-10's binary files: a byte for the class, and then red, green and blue planes
// of SIDE x SIDE bytes.
#include <stdio.h>
#include <stdlib.h>
#include <wick/c.h>

enum { kBudget = 64 << 20, kBatch = 16, kSteps = 100, kChannels = 3 };

// Those of PyTorch's MobileNets and ResNets, and the only ones that the program links. `wick inspect` lists a file's.
// clang-format off
#define OPERATORS(X)                                                                                   \
  X(Add) X(Clip) X(Concat) X(Conv) X(Flatten) X(Gemm) X(GlobalAveragePool) X(HardSigmoid) X(HardSwish) \
  X(Identity) X(MaxPool) X(Mul) X(ReduceMean) X(Relu) X(Reshape) X(Shape)
// clang-format on
WICK_ONNX_OPERATOR_LIST(operators, OPERATORS);

// ImageNet's statistics, which those networks expect to have been removed.
static const float kMean[kChannels] = {0.485F, 0.456F, 0.406F};
static const float kDeviation[kChannels] = {0.229F, 0.224F, 0.225F};

static void require(int is_so, const char* complaint) {
  if (is_so) return;
  fprintf(stderr, "%s\n", complaint);
  exit(1);
}

static void check(wick_status status) { require(status == WICK_OK, wick_last_error()); }

// Reads one record at random.
static void draw(FILE* file, long count, long plane, float* pixels, int64_t* label) {
  require(fseek(file, rand() % count * (1 + kChannels * plane), SEEK_SET) == 0, "cannot read the images");
  *label = getc(file);
  for (long i = 0; i < kChannels * plane; ++i)
    pixels[i] = ((float)getc(file) / 255 - kMean[i / plane]) / kDeviation[i / plane];
}

// Only one batch is in memory. If it is too large for the budget, wick runs it in pieces.
static void teach(wick_onnx* model, FILE* file, long side) {
  const long plane = side * side;
  require(fseek(file, 0, SEEK_END) == 0, "cannot read the images");
  const long count = ftell(file) / (1 + kChannels * plane);
  require(count > 0 && ftell(file) % (1 + kChannels * plane) == 0, "the images are not of that size");

  float* pixels = malloc(sizeof(float) * kBatch * kChannels * plane);
  require(pixels != NULL, "there is no memory for a batch");
  int64_t labels[kBatch];
  const int64_t sizes[] = {kBatch, kChannels, side, side};
  wick_tensor *images, *target;
  check(wick_tensor_wrap(pixels, WICK_FLOAT32, 4, sizes, NULL, &images));
  check(wick_tensor_wrap(labels, WICK_INT64, 1, sizes, NULL, &target));

  const wick_trainer_options options = {.size = sizeof options, .steps = kSteps, .warmup = 0.1};
  wick_onnx_trainer* trainer;
  check(wick_onnx_trainer_create(model, "cross-entropy", &options, &trainer));
  for (int step = 1; step <= kSteps; ++step) {
    for (int i = 0; i < kBatch; ++i) draw(file, count, plane, pixels + i * kChannels * plane, &labels[i]);
    double loss;
    check(wick_onnx_train(trainer, &images, 1, target, &loss));
    if (step == 1 || step % 20 == 0) printf("step %3d: loss %.3f\n", step, loss);
  }
  wick_onnx_trainer_free(trainer);
  wick_tensor_free(images);
  wick_tensor_free(target);
  free(pixels);
}

int main(int argc, char** argv) {
  const long side = argc == 6 ? atol(argv[3]) : 0;
  if (side < 1 || side > 4096 || atol(argv[4]) < 2) {
    fprintf(stderr, "usage: tune_onnx MODEL.onnx IMAGES SIDE CLASSES OUT.onnx\n");
    return 2;
  }
  FILE* file = fopen(argv[2], "rb");
  require(file != NULL, "cannot open the images");

  const wick_onnx_options options = {.size = sizeof options, .no_plan = 1};
  const wick_onnx_tuning tuning = {.size = sizeof tuning, .classes = atol(argv[4])};
  wick_onnx* model;
  check(wick_set_memory_limit(NULL, kBudget));
  check(wick_onnx_load_with_operators(argv[1], operators, &options, &model));
  check(wick_onnx_tune(model, &tuning));
  teach(model, file, side);
  check(wick_onnx_save(model, argv[5]));
  wick_onnx_free(model);
  fclose(file);

  wick_memory_stats memory = {.size = sizeof memory};
  check(wick_get_memory_stats(NULL, &memory));
  printf("peak tensor memory: %.1f MiB\n", (double)memory.peak_reserved / (1 << 20));
  return 0;
}
