// /metrics in Prometheus's text format. Its labels are the models' names, never a client's text, and need no escapes.
#include "serve/routes.h"
#include "wick/system.h"

namespace wick::serve {
namespace {

struct Series {
  const char* name;
  const char* type;
  Count Metrics::*count;
  const char* help;
};

// Those that start with nv_ are Triton's. The others are for language models alone.
constexpr Series kSeries[] = {
    {"nv_inference_request_success", "counter", &Metrics::successes, "Requests that succeeded"},
    {"nv_inference_request_failure", "counter", &Metrics::failures, "Requests that failed"},
    {"nv_inference_count", "counter", &Metrics::inferences, "Rows of batches, or sequences, that have been run"},
    {"nv_inference_exec_count", "counter", &Metrics::executions, "Batches, or steps of generation"},
    {"nv_inference_pending_request_count", "gauge", &Metrics::pending, "Requests or sequences in the queue"},
    {"nv_inference_request_duration_us", "counter", &Metrics::request_time, "Time in requests that succeeded"},
    {"nv_inference_queue_duration_us", "counter", &Metrics::queue_time, "Time in the queue"},
    {"nv_inference_compute_input_duration_us", "counter", &Metrics::input_time, "Time to parse requests"},
    {"nv_inference_compute_infer_duration_us", "counter", &Metrics::infer_time, "Time in the model, for each request"},
    {"nv_inference_compute_output_duration_us", "counter", &Metrics::output_time, "Time to write replies"},
    {"wick_running_sequences", "gauge", &Metrics::running, "Sequences in the running batch"},
    {"wick_generated_tokens_total", "counter", &Metrics::generated_tokens, "Tokens that have been generated"},
    {"wick_read_tokens_total", "counter", &Metrics::read_tokens, "Tokens that the model has read"},
    {"wick_kept_cache_bytes", "gauge", &Metrics::kept_cache_bytes, "KV caches kept between the turns of chats"},
    {"wick_adapters_held", "gauge", &Metrics::adapters_held, "Adapters in the cache"},
    {"wick_adapter_loads_total", "counter", &Metrics::adapter_loads, "Adapters that have been read from the folder"},
};

}  // namespace

HttpReply route_metrics(Repository& repository) {
  std::string text;
  for (const auto& [name, type, count, help] : kSeries) {
    text += concat("# HELP ", name, " ", help, "\n# TYPE ", name, " ", type, "\n");
    for (Served& served : repository.models) {
      if (served.language == nullptr && !std::string_view(name).starts_with("nv_")) continue;
      text += concat(name, "{model=\"", served.name, R"(",version="1"} )", (served.metrics().*count).load(), "\n");
    }
  }
  text +=
      concat("# HELP wick_tensor_bytes The CPU's memory in tensors\n# TYPE wick_tensor_bytes gauge\nwick_tensor_bytes ",
             memory_stats().allocated, "\n");
  return {text, "text/plain; version=0.0.4; charset=utf-8"};
}

}  // namespace wick::serve
