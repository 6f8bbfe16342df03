// Teaches a pretrained image classifier new classes within 64 MiB, through the C API: new_classes MODEL OUT PHOTO...
// A photo's class is the name of its folder, as in photos/cat/1.jpg.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wick/c.h>

enum { kMostClasses = 64, kLongestName = 256, kBatch = 10, kSteps = 30, kShortSide = 256 };

static char names[kMostClasses][kLongestName];
static int class_count;

static void check(wick_status status) {
  if (status == WICK_OK) return;
  fprintf(stderr, "%s\n", wick_last_error());
  exit(1);
}

// The number of a photo's class, which is added to the names if it is new.
static int64_t class_of(const char* path) {
  const char* end = strrchr(path, '/');
  const char* start = end;
  while (start != NULL && start > path && start[-1] != '/') --start;
  char name[kLongestName];
  snprintf(name, sizeof name, "%.*s", (int)(end - start), end != NULL ? start : "");
  for (int i = 0; i < class_count; ++i) {
    if (strcmp(names[i], name) == 0) return i;
  }
  if (class_count == kMostClasses) {
    fprintf(stderr, "there are more than %d classes\n", kMostClasses);
    exit(1);
  }
  strcpy(names[class_count], name);
  return class_count++;
}

static void shuffle(char** paths, int count) {
  for (int i = count - 1; i > 0; --i) {
    const int other = rand() % (i + 1);
    char* const path = paths[i];
    paths[i] = paths[other];
    paths[other] = path;
  }
}

// Only one batch is in memory at a time, and as thumbnails: a camera's photograph has 35 MiB of pixels.
static void teach(wick_model* model, char** paths, int count) {
  const wick_trainer_options options = {.size = sizeof options, .lr = 0.02, .steps = kSteps};
  wick_trainer* trainer;
  check(wick_trainer_create(model, "", &options, &trainer));  // no adapter: the head learns
  for (int step = 0, next = 0; step < kSteps; ++step) {
    wick_tensor* images[kBatch];
    int64_t classes[kBatch];
    for (int i = 0; i < kBatch; ++i, next = (next + 1) % count) {
      if (next == 0) shuffle(paths, count);
      check(wick_image_read_thumbnail(paths[next], kShortSide, &images[i]));
      classes[i] = class_of(paths[next]);
    }
    double loss;
    check(wick_train_images(trainer, images, classes, kBatch, &loss));
    for (int i = 0; i < kBatch; ++i) wick_tensor_free(images[i]);
    if (step % 5 == 0) printf("step %2d: loss %.3f\n", step, loss);
  }
  wick_trainer_free(trainer);
}

int main(int argc, char** argv) {
  if (argc < 5) {
    fprintf(stderr, "usage: new_classes MODEL OUT PHOTO...\n");
    return 2;
  }
  char** paths = argv + 3;
  const int count = argc - 3;
  const char* classes[kMostClasses];
  for (int i = 0; i < count; ++i) {
    const int64_t number = class_of(paths[i]);
    classes[number] = names[number];
  }

  wick_model* model;
  check(wick_set_memory_limit(NULL, 64 << 20));
  check(wick_model_load_with_classes(argv[1], classes, class_count, NULL, &model));
  teach(model, paths, count);
  check(wick_model_save(model, argv[2]));
  wick_model_free(model);

  wick_memory_stats memory = {.size = sizeof memory};
  check(wick_get_memory_stats(NULL, &memory));
  printf("peak tensor memory: %.1f MiB\n", (double)memory.peak_allocated / (1 << 20));
  return 0;
}
