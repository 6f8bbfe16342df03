// Teaches a language model one fact through the C API, and saves the adapter: teach MODEL FOLDER
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wick/c.h>

static const char* const prompt = "The lamp burns";
static const char* const answer = " whale oil";

static void check(wick_status status) {
  if (status == WICK_OK) return;
  fprintf(stderr, "%s\n", wick_last_error());
  exit(1);
}

static int print_token(void* stream, int64_t token, const char* text, size_t length) {
  (void)token;
  return fwrite(text, 1, length, stream) != length;  // a failed write stops the model
}

// Shows how the model continues the prompt, and tells whether that is the answer.
static int knows(wick_model* model) {
  const wick_generate_options options = {
      .size = sizeof options, .on_token = print_token, .user = stdout, .max_tokens = 16};
  char* text;
  printf("%s", prompt);
  check(wick_generate(model, prompt, &options, &text, NULL));
  printf("\n");
  const int is_right = strcmp(text, answer) == 0;
  wick_text_free(text);
  return is_right;
}

static void teach(wick_model* model) {
  const wick_trainer_options options = {.size = sizeof options, .lr = 5e-3, .steps = 60, .warmup = 0.1};
  wick_trainer* trainer;
  check(wick_adapter_add(model, "fact", NULL));
  check(wick_trainer_create(model, "fact", &options, &trainer));
  for (int step = 0; step < options.steps; ++step) {
    double loss;
    check(wick_train_texts(trainer, &prompt, &answer, 1, &loss));
    if (step % 10 == 0) printf("step %2d: loss %.3f\n", step, loss);
  }
  wick_trainer_free(trainer);
}

int main(int argc, char** argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: teach MODEL FOLDER\n");
    return 2;
  }
  wick_model* model;
  check(wick_model_load(argv[1], NULL, &model));
  const int knew = knows(model);
  teach(model);
  check(wick_adapter_save(model, "fact", argv[2]));
  wick_model_free(model);

  check(wick_model_load(argv[1], NULL, &model));
  check(wick_adapter_load(model, "fact", argv[2]));
  const int has_learned = knows(model) && !knew;
  wick_model_free(model);
  return has_learned ? 0 : 1;
}
