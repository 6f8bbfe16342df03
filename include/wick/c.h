// The C API, in C99, which the shared library libwick_c implements. docs/embedding.md describes it.
//
// A call that can fail returns a status. After a failure it has made nothing, a handle or text that it should have
// given is null, and wick_last_error() says why. Text is UTF-8. A pointer may be null only where its comment says so.
//
// A struct that starts with `size` may grow. Set that to its sizeof, and all that you do not need to zero, which stands
// for the default. A null pointer to options gives all the defaults.
#ifndef WICK_C_H
#define WICK_C_H

// NOLINTBEGIN(modernize-deprecated-headers, modernize-use-using)
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#ifdef __GNUC__
#pragma GCC visibility push(default)  // also in a parent project that hides its symbols
#endif

// Errors.

/// What a call returns. Later versions may add failures, so compare it with WICK_OK.
typedef int32_t wick_status;
enum {
  WICK_OK = 0,
  WICK_FAILED = 1,        ///< Any cause but the two below, such as a damaged file or a value out of range.
  WICK_MISUSE = 2,        ///< A null pointer, an unknown constant, a wrong `size`, or the wrong kind of model.
  WICK_OUT_OF_MEMORY = 3  ///< The limit, the allocator or the system refused. All handles stay usable.
};

/// Why this thread's last failed call failed, or "" before any has. The next failure on this thread replaces the text.
const char* wick_last_error(void);

// Settings of the whole process. A `device` is "cpu", "cuda" or "cuda:N", and null is the CPU.

/// The library's version, as "major.minor.patch".
const char* wick_version(void);
/// Restarts the random numbers of new adapters, and the seeds that trainers draw for their dropout at their first step.
void wick_manual_seed(uint64_t seed);

/// The number of threads that a call uses, the caller included. Results do not depend on it.
wick_status wick_get_num_threads(int32_t* count);
/// Sets it, from 1 to 1024.
wick_status wick_set_num_threads(int32_t count);

/// The bytes of tensors and kernel scratch.
typedef struct wick_memory_stats {
  size_t size;             ///< The sizeof this struct.
  int64_t allocated;       ///< In use now.
  int64_t peak_allocated;  ///< The most in use since the start or the last reset.
  int64_t reserved;        ///< Held from the system: in use or cached.
  int64_t peak_reserved;   ///< Likewise, the most held.
  int64_t limit;           ///< Or 0 for none.
} wick_memory_stats;

/// Makes calls fail with WICK_OUT_OF_MEMORY rather than take `reserved` past `bytes`. Zero removes the limit.
wick_status wick_set_memory_limit(const char* device, int64_t bytes);
/// Fills `stats`, whose `size` the caller has set.
wick_status wick_get_memory_stats(const char* device, wick_memory_stats* stats);
/// Restarts both peaks from the present values.
wick_status wick_reset_peak_memory_stats(const char* device);
/// Gives cached memory back to the system.
wick_status wick_empty_cache(const char* device);

/// The host's source of the CPU's memory. It is called from any thread, one call at a time, and must not call wick.
typedef struct wick_allocator {
  size_t size;                                                    ///< The sizeof this struct.
  void* (*allocate)(void* user, size_t bytes, size_t alignment);  ///< Returns null to refuse.
  /// Takes back what `allocate` gave, with the same `bytes`.
  void (*release)(void* user, void* memory, size_t bytes);
  void* user;  ///< Passed to both as it is.
} wick_allocator;

/// Sends later requests to `allocator`, which must work until it has had all back. Null restores wick's own.
wick_status wick_set_allocator(const wick_allocator* allocator);

/// The host's threads.
typedef struct wick_executor {
  size_t size;  ///< The sizeof this struct.
  /// Calls `work(job, i)` once for each i from 0 to `count` - 1, on any threads and in any order, and waits for all.
  void (*run)(void* user, int count, void (*work)(void* job, int i), void* job);
  void* user;  ///< Passed to `run` as it is.
} wick_executor;

/// Makes later calls use `executor` in place of wick's thread pool. Null restores the pool.
wick_status wick_set_executor(const wick_executor* executor);

// Tensors.

/// A strided array in the CPU's memory.
typedef struct wick_tensor wick_tensor;

/// An element type.
typedef int32_t wick_dtype;
enum {
  WICK_BOOL = 1,
  WICK_UINT8 = 2,
  WICK_INT8 = 3,
  WICK_INT32 = 4,
  WICK_INT64 = 5,
  WICK_FLOAT16 = 6,
  WICK_BFLOAT16 = 7,
  WICK_FLOAT32 = 8,
  WICK_FLOAT64 = 9
};

/// Element (i, j, ...) lies `i * strides[0] + j * strides[1] + ...` elements after `data`.
typedef struct wick_tensor_info {
  size_t size;             ///< The sizeof this struct.
  void* data;              ///< The first element.
  wick_dtype dtype;        ///< One of WICK_BOOL to WICK_FLOAT64.
  int32_t dims;            ///< 0 for a single number.
  const int64_t* sizes;    ///< `dims` of them. They last as long as the tensor.
  const int64_t* strides;  ///< Likewise.
} wick_tensor_info;

/// A tensor over the caller's memory, with no copy. That must be aligned for the dtype and outlive the tensor; no other
/// call holds on to it. Null `strides` mean row-major order. `sizes` may be null if `dims` is 0.
wick_status wick_tensor_wrap(void* data, wick_dtype dtype, int32_t dims, const int64_t* sizes, const int64_t* strides,
                             wick_tensor** tensor);
/// Fills `info`, whose `size` the caller has set.
wick_status wick_tensor_get_info(const wick_tensor* tensor, wick_tensor_info* info);
/// Copies the values of a tensor of the same sizes, and converts their dtype.
wick_status wick_tensor_copy(wick_tensor* destination, const wick_tensor* source);
/// Each function that frees takes null too.
void wick_tensor_free(wick_tensor* tensor);

/// Reads a JPEG, PNG or WebP file as uint8 [1 or 3 channels, height, width].
wick_status wick_image_read(const char* path, wick_tensor** image);
/// The same from the `count` bytes of such a file.
wick_status wick_image_decode(const void* bytes, size_t count, wick_tensor** image);
/// wick_image_read(), shrunk until its shorter side is at most `short_side`. A large JPEG is never held at its full
/// size.
wick_status wick_image_read_thumbnail(const char* path, int64_t short_side, wick_tensor** image);

// Models.

/// A model with its adapters. Calls from several threads take turns.
typedef struct wick_model wick_model;

/// What a model does.
typedef int32_t wick_model_kind;
enum {
  WICK_INFLECTOR = 1,
  WICK_IMAGE_CLASSIFIER = 2,
  WICK_LANGUAGE_MODEL = 3,
  WICK_TEXT_ENCODER = 4,
  WICK_TRANSCRIBER = 5
};

/// The options of wick_model_load().
typedef struct wick_model_options {
  size_t size;  ///< The sizeof this struct.
  /// How a transformer holds its matrices: 32 or 16 bits, or int8. By default as its file does.
  wick_dtype weights;
  const char* device;  ///< Where the model runs: "cpu", the default, "cuda" or "cuda:N".
  /// How a language model holds keys and values: WICK_FLOAT16 or WICK_FLOAT32. By default the former if it is
  /// quantized.
  wick_dtype kv_cache;
  /// In place of `weights`, a name as `--weights` takes it, which may be a block format such as "q4_0" or "q4_k".
  const char* weight_type;
} wick_model_options;

/// Facts about a model. Those of another kind of model are 0.
typedef struct wick_model_info {
  size_t size;           ///< The sizeof this struct.
  wick_model_kind kind;  ///< It decides which calls take the model.
  int64_t vocab_size;    ///< A language model's, as is the next.
  int64_t context;       ///< The most tokens in a sequence.
  int64_t classes;       ///< An image classifier's, as is the size of its input below.
  int64_t channels;      ///< 1 or 3.
  int64_t height;        ///< In pixels, after preprocessing.
  int64_t width;         ///< Likewise.
  int64_t dimensions;    ///< Of a text encoder's embeddings. It also has a vocab_size, a context and perhaps classes.
} wick_model_info;

/// Opens a folder or a GGUF file, or downloads a Hugging Face id. A folder's config.json tells the kind.
wick_status wick_model_load(const char* source, const wick_model_options* options, wick_model** model);
/// Opens an image classifier, and gives it `count` new classes of these names in place of its own. Their head starts at
/// zero, and learns through a trainer for the adapter "".
wick_status wick_model_load_with_classes(const char* source, const char* const* names, int64_t count,
                                         const wick_model_options* options, wick_model** model);
/// Fills `info`, whose `size` the caller has set.
wick_status wick_model_get_info(const wick_model* model, wick_model_info* info);
/// Writes a folder that wick_model_load() opens. If the model has adapters, the active one is merged into what is
/// saved. The old files are replaced in one step, and another program's are refused.
wick_status wick_model_save(wick_model* model, const char* folder);
/// Its trainers stay usable, and keep its memory until they are freed.
void wick_model_free(wick_model* model);

/// Frees a text that a call gave.
void wick_text_free(char* text);

/// Gives float32 logits, row-major. An image classifier maps preprocessed images [batch, channels, height, width] to
/// [batch, classes]. A language model maps int32 or int64 tokens [length] or [batch, length] to [..., vocab_size].
wick_status wick_predict(wick_model* model, const wick_tensor* input, wick_tensor** logits);

/// One class that an image may belong to.
typedef struct wick_class {
  int64_t index;       ///< Its place among the logits.
  double probability;  ///< The softmax over all classes.
  const char* label;   ///< "" if the model has none. It lasts as long as the model.
} wick_class;

/// Preprocesses a uint8 image [1 or 3, height, width], and writes the `count` likeliest classes, the likeliest first.
wick_status wick_classify(wick_model* model, const wick_tensor* image, int64_t count, wick_class* classes);

/// The options of wick_embed().
typedef struct wick_embed_options {
  size_t size;              ///< The sizeof this struct.
  const char* prompt_name;  ///< Which of the model's prompts goes before each text. "" is none.
  int64_t dimensions;       ///< Keeps only the first so many.
} wick_embed_options;

/// Gives a text encoder's float32 embeddings [count, dimensions], row-major.
wick_status wick_embed(wick_model* model, const char* const* texts, int64_t count, const wick_embed_options* options,
                       wick_tensor** embeddings);

/// How well one document answers a query.
typedef struct wick_ranked {
  int64_t index;  ///< Its place among the documents.
  double score;   ///< Higher is better.
} wick_ranked;

/// Writes an entry for each of the `count` documents, the best first.
wick_status wick_rerank(wick_model* model, const char* query, const char* const* documents, int64_t count,
                        wick_ranked* ranked);

/// Writes the `count` likeliest classes of a text, the likeliest first.
wick_status wick_classify_text(wick_model* model, const char* text, int64_t count, wick_class* classes);

/// A name or the like that a text encoder has found.
typedef struct wick_entity {
  size_t begin;       ///< Its first byte in the text.
  size_t end;         ///< The byte after its last.
  double score;       ///< The mean of its tokens' probabilities.
  const char* label;  ///< It lasts as long as the model.
} wick_entity;

/// Gives the `count` of a text's entities, and writes the first `capacity` of them. If that is 0, `entities` may be
/// null.
wick_status wick_find_entities(wick_model* model, const char* text, int64_t capacity, wick_entity* entities,
                               int64_t* count);

/// The options of wick_inflect().
typedef struct wick_inflect_options {
  size_t size;        ///< The sizeof this struct.
  int64_t beam_size;  ///< 4 for a model that copies spans, and else 1, which is greedy.
} wick_inflect_options;

/// The form of a lemma with tags, such as "walk" and "V;PST". `log_probability` may be null.
wick_status wick_inflect(wick_model* model, const char* lemma, const char* tags, const wick_inflect_options* options,
                         char** form, double* log_probability);

/// A language model's int64 tokens [length] for a text.
wick_status wick_tokenize(wick_model* model, const char* text, wick_tensor** tokens);
/// The text for such tokens.
wick_status wick_detokenize(wick_model* model, const wick_tensor* tokens, char** text);

/// The options of wick_generate().
typedef struct wick_generate_options {
  size_t size;  ///< The sizeof this struct.
  /// Sees each token with the whole characters that it completes, which may be none. It returns 0 to go on. It must not
  /// use the model.
  int (*on_token)(void* user, int64_t token, const char* text, size_t length);
  void* user;               ///< Passed to `on_token` as it is.
  int64_t max_tokens;       ///< 128. It also ends where the context is full.
  double temperature;       ///< 0, which takes the likeliest token.
  int64_t top_k;            ///< All tokens.
  double top_p;             ///< 1.
  uint64_t seed;            ///< The draws depend on it alone.
  const char* const* stop;  ///< The text ends before the first of these `stop_count` strings.
  int64_t stop_count;       ///< With 0, `stop` may be null.
  int64_t ignore_eos;       ///< Other than 0, it goes on after the end-of-text token.
} wick_generate_options;

/// Why a text ended.
typedef int32_t wick_finish;
enum {
  WICK_FINISH_STOP = 1,      ///< At the end-of-text token or a stop string.
  WICK_FINISH_LENGTH = 2,    ///< At `max_tokens`, or at the end of the context.
  WICK_FINISH_CANCELLED = 3  ///< `on_token` said so.
};

/// Continues a prompt, and gives the new text. `text` and `finish` may be null.
wick_status wick_generate(wick_model* model, const char* prompt, const wick_generate_options* options, char** text,
                          wick_finish* finish);

/// A conversation with a language model. It keeps its keys and values, so that each turn reads only what is new.
typedef struct wick_chat wick_chat;

/// Starts an empty one. It fails if the model has no chat template.
wick_status wick_chat_create(wick_model* model, wick_chat** chat);
/// Adds a message that gets no reply, such as one with the role "system", or one of an earlier conversation.
wick_status wick_chat_add(wick_chat* chat, const char* role, const char* content);
/// Adds the user's message and the model's reply, of which `max_tokens` is 1024 by default. A cancelled reply is added
/// as far as it came. A failure, such as a full context, adds nothing. `text` and `finish` may be null.
wick_status wick_chat_reply(wick_chat* chat, const char* message, const wick_generate_options* options, char** text,
                            wick_finish* finish);
/// A chat keeps its model's memory until it is freed.
void wick_chat_free(wick_chat* chat);

/// A recording. Set exactly one of `path`, `bytes` and `samples`.
typedef struct wick_audio {
  size_t size;                 ///< The sizeof this struct.
  const char* path;            ///< Of a WAV, FLAC or Ogg file.
  const void* bytes;           ///< Those of such a file.
  size_t count;                ///< How many there are.
  const wick_tensor* samples;  ///< Floats from -1 to 1: [frames] or [frames, channels].
  int64_t rate;                ///< Their frames a second.
} wick_audio;

/// The options of wick_transcribe().
typedef struct wick_transcribe_options {
  size_t size;           ///< The sizeof this struct.
  const char* language;  ///< Such as "de" or "German". By default it is detected.
  int64_t translate;     ///< Other than 0, the text is English whatever is spoken.
  const char* prompt;    ///< Text that the speech seems to follow, to suggest spellings.
  double max_seconds;    ///< A longer recording is refused: 14400.
  /// Asks for timestamps, and at the end sees each segment with its seconds. It must not use the model.
  void (*on_segment)(void* user, double start, double end, const char* text);
  void* user;  ///< Passed to `on_segment` as it is.
} wick_transcribe_options;

/// Gives what a speech model hears, and the code of its language. Silence gives "". `language` may be null.
wick_status wick_transcribe(wick_model* model, const wick_audio* audio, const wick_transcribe_options* options,
                            char** text, char** language);

// LoRA adapters. A model's first becomes the active one, with which all the calls above run.

/// The options of wick_adapter_add().
typedef struct wick_adapter_options {
  size_t size;          ///< The sizeof this struct.
  int64_t rank;         ///< 8.
  double alpha;         ///< Twice the rank.
  double dropout;       ///< Of the adapter's input, in training: 0.
  const char* targets;  ///< Names of modules with commas between them, such as "q_proj,v_proj": "all-linear".
} wick_adapter_options;

/// Adds an adapter that changes nothing yet.
wick_status wick_adapter_add(wick_model* model, const char* name, const wick_adapter_options* options);
/// Adds one from PEFT's files, in a folder or under a Hugging Face id. A language model also takes a GGUF file.
wick_status wick_adapter_load(wick_model* model, const char* name, const char* source);
/// Writes those files, and with them the state of the adapter's training, which wick_adapter_load() finds again.
/// A path that ends in ".gguf" gets a language model's adapter as llama.cpp takes it, without that state.
wick_status wick_adapter_save(wick_model* model, const char* name, const char* folder);
/// Chooses the active one. "" is the bare base.
wick_status wick_adapter_activate(wick_model* model, const char* name);
/// Frees its matrices, and the state of its training.
wick_status wick_adapter_remove(wick_model* model, const char* name);

// Training.

/// The optimizer of one adapter, or of a classifier's head.
typedef struct wick_trainer wick_trainer;

/// The options of wick_trainer_create().
typedef struct wick_trainer_options {
  size_t size;            ///< The sizeof this struct.
  const char* optimizer;  ///< "adamw", the default, "adam" or "sgd".
  double lr;              ///< 0.001.
  double weight_decay;    ///< 0.
  double clip_norm;       ///< The limit on the norm of the gradients: 1. INFINITY is none.
  wick_dtype precision;   ///< WICK_FLOAT32, or autocast to one of the 16-bit types.
  int64_t steps;          ///< How many the schedule spans. By default there is no end, and the rate is constant.
  const char* schedule;   ///< With `steps`: "linear", the default, "cosine", "inverse_sqrt" or "constant".
  double warmup;          ///< With `steps`: the share of them in which the rate rises.
  int64_t restart;        ///< Other than 0, the optimizer and the schedule start anew in any case.
} wick_trainer_options;

/// Prepares to train the named adapter, which need not be the active one. If its last step was taken with the same
/// options and did not end the schedule, training goes on from there with the same bits, also after a save and a load.
/// For an image classifier without adapters, "" trains its head over a frozen backbone. wick_model_save() keeps that
/// head, but not the state of its training.
wick_status wick_trainer_create(wick_model* model, const char* adapter, const wick_trainer_options* options,
                                wick_trainer** trainer);
/// The steps taken so far, with those that it goes on from.
wick_status wick_trainer_get_steps(const wick_trainer* trainer, int64_t* steps);
/// The adapter keeps what it has learned, and the state of its training.
void wick_trainer_free(wick_trainer* trainer);

// Each of these three takes one step on `count` examples. `loss`, which may be null, gets their mean loss from before
// the step. After a failure the adapter is as it was.

/// A language model learns each text as the answer to its prompt, and to stop after it. `prompts` may be null.
wick_status wick_train_texts(wick_trainer* trainer, const char* const* prompts, const char* const* texts, int64_t count,
                             double* loss);
/// An image classifier learns the class of each image, which is as for wick_classify().
wick_status wick_train_images(wick_trainer* trainer, wick_tensor* const* images, const int64_t* classes, int64_t count,
                              double* loss);
/// An inflector learns the form of each lemma with its tags.
wick_status wick_train_forms(wick_trainer* trainer, const char* const* lemmas, const char* const* tags,
                             const char* const* forms, int64_t count, double* loss);

// ONNX models. docs/onnx-training.md describes their training.

/// An ONNX file that is open. Threads may run it at once, and take turns with the calls that change it.
typedef struct wick_onnx wick_onnx;

/// The options of wick_onnx_load().
typedef struct wick_onnx_options {
  size_t size;         ///< The sizeof this struct.
  const char* device;  ///< Where the model runs: "cpu", the default, "cuda" or "cuda:N".
  /// Other than 0, no plan is made, and each node runs as the file has it. That saves time before wick_onnx_tune().
  int64_t no_plan;
} wick_onnx_options;

/// Opens a file. If it needs anything that wick lacks, the error lists that.
wick_status wick_onnx_load(const char* path, const wick_onnx_options* options, wick_onnx** model);

/// One of ONNX's operators, as WICK_ONNX_OPERATOR_LIST() names them.
typedef const void* (*wick_onnx_operator)(void);

/// Opens a file with only the operators of a list that ends in null. With wick::c_static, a program links no others.
wick_status wick_onnx_load_with_operators(const char* path, const wick_onnx_operator* operators,
                                          const wick_onnx_options* options, wick_onnx** model);

// Outside any function, this defines such a list. An operator that wick lacks is an error of the linker's.
//
//   #define MY_OPERATORS(X) X(Conv) X(Relu)
//   WICK_ONNX_OPERATOR_LIST(operators, MY_OPERATORS);
#define WICK_ONNX_OPERATOR_LIST(list, each) \
  each(WICK_ONNX_DECLARE_IN_C) static const wick_onnx_operator list[] = {each(WICK_ONNX_LIST_IN_C) 0}
#define WICK_ONNX_LIST_IN_C(name) wick_onnx_op_##name,
#ifdef __cplusplus
#define WICK_ONNX_DECLARE_IN_C(name) extern "C" const void* wick_onnx_op_##name(void);
#else
#define WICK_ONNX_DECLARE_IN_C(name) const void* wick_onnx_op_##name(void);
#endif

/// Facts about an ONNX model.
typedef struct wick_onnx_info {
  size_t size;         ///< The sizeof this struct.
  int64_t inputs;      ///< How many the graph takes.
  int64_t outputs;     ///< How many it gives.
  int64_t parameters;  ///< How many numbers learn, after wick_onnx_tune().
} wick_onnx_info;

/// An input or an output. Its pointers last until the model is tuned or freed.
typedef struct wick_onnx_spec {
  size_t size;           ///< The sizeof this struct.
  const char* name;      ///< As in the file.
  wick_dtype dtype;      ///< One of WICK_BOOL to WICK_FLOAT64.
  int32_t dims;          ///< -1 if the file does not say.
  const int64_t* sizes;  ///< `dims` of them, with -1 for one that may vary.
} wick_onnx_spec;

/// Fills `info`, whose `size` the caller has set.
wick_status wick_onnx_get_info(const wick_onnx* model, wick_onnx_info* info);
/// Fills `spec` likewise, for the input of that number.
wick_status wick_onnx_get_input(const wick_onnx* model, int64_t index, wick_onnx_spec* spec);
/// The same for an output.
wick_status wick_onnx_get_output(const wick_onnx* model, int64_t index, wick_onnx_spec* spec);

/// Runs the graph on all its inputs in their order, and gives its first `output_count` outputs as new row-major
/// tensors.
wick_status wick_onnx_run(wick_onnx* model, wick_tensor* const* inputs, int64_t input_count, wick_tensor** outputs,
                          int64_t output_count);

/// The options of wick_onnx_tune().
typedef struct wick_onnx_tuning {
  size_t size;       ///< The sizeof this struct.
  const char* tune;  ///< What learns: "all" weights, the default, the "head" alone, or "lora" adapters.
  /// Narrows that to the weights or nodes that match one of these patterns, such as "features.12.*,classifier.*".
  const char* targets;
  int64_t classes;  ///< Other than 0, a new head with so many outputs replaces the old one, and learns too.
  int64_t rank;     ///< The adapters': 8.
  double alpha;     ///< Twice the rank.
} wick_onnx_tuning;

/// Chooses, once, the weights that learn. Runs then see their latest values, but follow no plan.
wick_status wick_onnx_tune(wick_onnx* model, const wick_onnx_tuning* tuning);

/// The optimizer of an ONNX model.
typedef struct wick_onnx_trainer wick_onnx_trainer;

/// Prepares to train a tuned model. `loss` is "cross-entropy" or "mse". The default rate is that of `wick train onnx`.
wick_status wick_onnx_trainer_create(wick_onnx* model, const char* loss, const wick_trainer_options* options,
                                     wick_onnx_trainer** trainer);
/// Takes one step. Each input and the target have one example for each first index, whatever batch size the graph has.
/// `loss`, which may be null, gets their mean loss from before the step. After a failure the weights are as they were.
wick_status wick_onnx_train(wick_onnx_trainer* trainer, wick_tensor* const* inputs, int64_t input_count,
                            const wick_tensor* target, double* loss);
/// The model keeps what it has learned.
void wick_onnx_trainer_free(wick_onnx_trainer* trainer);

/// Writes the model with its present weights as an ONNX file, in one step. `path` may be the file that it came from.
wick_status wick_onnx_save(wick_onnx* model, const char* path);
/// Its trainers stay usable, and keep its memory until they are freed.
void wick_onnx_free(wick_onnx* model);

#ifdef __GNUC__
#pragma GCC visibility pop
#endif
#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-deprecated-headers, modernize-use-using)

#endif
