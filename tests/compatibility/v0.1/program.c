// A program for wick 0.1's C API. It must build and pass with every later version, unchanged.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wick/c.h>

#define EXPECT(condition) expect(condition, __LINE__)
#define CALL(call) EXPECT((call) == WICK_OK)

static void expect(int holds, int line) {
  if (holds) return;
  fprintf(stderr, "line %d does not hold; the last error was: %s\n", line, wick_last_error());
  exit(1);
}

static int count_token(void* count, int64_t token, const char* text, size_t length) {
  (void)token, (void)text, (void)length;
  return ++*(int*)count == 2;  // which stops the model
}

int main(int argc, char** argv) {
  char base[4096];
  char adapter[4096];
  EXPECT(argc == 2);
  snprintf(base, sizeof base, "%s/base", argv[1]);
  snprintf(adapter, sizeof adapter, "%s/adapter", argv[1]);
  CALL(wick_set_num_threads(1));

  wick_model* model;
  EXPECT(wick_model_load(adapter, NULL, &model) == WICK_FAILED && strstr(wick_last_error(), "adapter") != NULL);
  CALL(wick_model_load(base, NULL, &model));
  CALL(wick_adapter_load(model, "stored", adapter));

  int tokens = 0;
  const wick_generate_options generating = {
      .size = sizeof generating, .on_token = count_token, .user = &tokens, .max_tokens = 8};
  CALL(wick_generate(model, "Lamp", &generating, NULL, NULL));
  EXPECT(tokens == 2);

  const char* prompt = "Lamp 1";
  const char* answer = " has a wick.";
  const wick_trainer_options training = {.size = sizeof training, .lr = 0.02};
  wick_trainer* trainer;
  double losses[20];
  CALL(wick_adapter_add(model, "new", NULL));
  CALL(wick_trainer_create(model, "new", &training, &trainer));
  for (int step = 0; step < 20; ++step) CALL(wick_train_texts(trainer, &prompt, &answer, 1, &losses[step]));
  EXPECT(losses[19] < losses[0]);
  wick_trainer_free(trainer);
  wick_model_free(model);
  return 0;
}
