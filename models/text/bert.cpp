// BERT: learned positions and token types, and a norm after each residual sum. RoBERTa and XLM-RoBERTa count positions
// differently and have another head, and DistilBERT has other names and no token types.
#include "wick/models/encoder.h"

namespace wick::models {
namespace {

enum class Family : uint8_t { kBert, kRoberta, kDistilBert };

TransformerLayer bert_layer(const Scope& at, const Config& config, bool distil, int64_t width, double eps) {
  const auto name = [distil](const char* in_bert, const char* in_distilbert) {
    return distil ? in_distilbert : in_bert;
  };
  const auto square = [&](const char* path) { return at.linear(path, width, width); };
  const int64_t heads = config.size("num_attention_heads", config.size("n_heads", 12));
  const int64_t inner = config.size(name("intermediate_size", "hidden_dim"), 3072);
  const double attention_dropout = config.probability(name("attention_probs_dropout_prob", "attention_dropout"), 0.1);
  config.require(width % heads == 0, "the width " + std::to_string(width) + " cannot be cut evenly into " +
                                         std::to_string(heads) + " heads");

  TransformerLayer layer;
  layer.norm_first = false;
  layer.attention = {.query = square(name("attention.self.query", "attention.q_lin")),
                     .key = square(name("attention.self.key", "attention.k_lin")),
                     .value = square(name("attention.self.value", "attention.v_lin")),
                     .output = square(name("attention.output.dense", "attention.out_lin")),
                     .dropout = at.dropout("attention.dropout", attention_dropout),
                     .head_size = width / heads};
  layer.attention_norm = at.layer_norm(name("attention.output.LayerNorm", "sa_layer_norm"), width, eps);
  layer.mlp = {.up = at.linear(name("intermediate.dense", "ffn.lin1"), width, inner),
               .down = at.linear(name("output.dense", "ffn.lin2"), inner, width),
               .activation = config.activation(name("hidden_act", "activation"), Activation::kGelu)};
  layer.mlp_norm = at.layer_norm(name("output.LayerNorm", "output_layer_norm"), width, eps);
  layer.dropout = at.dropout("dropout", config.probability(name("hidden_dropout_prob", "dropout"), 0.1));
  return layer;
}

class Bert : public Encoder {
 public:
  Bert(const Scope& at, const Config& config, Family family)
      : roberta_(family == Family::kRoberta), distil_(family == Family::kDistilBert) {
    const int64_t places = config.size("max_position_embeddings", 512);
    const double eps = distil_ ? 1e-12 : config.positive("layer_norm_eps", 1e-12);
    const double dropout = config.probability(distil_ ? "dropout" : "hidden_dropout_prob", 0.1);
    if (roberta_) pad_ = config["pad_token_id"].value_or(1).integer(0, places - 2);
    context = places - (pad_ + 1);
    vocab_size = config.size("vocab_size", 30522);
    width = config.size("hidden_size", config.size("dim", 768));
    if (distil_) lora_targets = {"q_lin", "v_lin"};
    if (const Json kind = config["position_embedding_type"]; !kind.is_null() && kind.text() != "absolute")
      kind.refuse("it has absolute");
    for (const char* field : {"is_decoder", "add_cross_attention"}) config.refuse_if_set(field);

    const HeadConfig wanted = HeadConfig::read(config);
    const std::string name = distil_ ? "distilbert" : roberta_ ? "roberta" : "bert";
    const Scope body = wanted.kind == HeadKind::kNone && !at.has(name) ? at : at.body(name);
    for (const char* pretraining_head : {"cls.*", "lm_head.*", "vocab_*"}) at.ignore(pretraining_head);
    const Scope input = body / "embeddings";
    input.ignore("*_ids");  // older files hold the positions
    words_ = input.embedding("word_embeddings", vocab_size, width);
    positions_ = input.table("position_embeddings", places, width);
    const int64_t type_count = config.size("type_vocab_size", 2);
    if (!distil_) types_ = input.table("token_type_embeddings", type_count, width);
    has_one_type_ = type_count == 1;
    norm_ = input.layer_norm("LayerNorm", width, eps);
    dropout_ = input.dropout("dropout", dropout);
    for (int64_t i = 0; i < config.size("num_hidden_layers", config.size("n_layers", distil_ ? 6 : 12)); ++i)
      layers.emplace_back(
          bert_layer(body / (distil_ ? "transformer" : "encoder") / "layer" / i, config, distil_, width, eps));

    if (wanted.kind != HeadKind::kNone) {
      const char* field = distil_ && wanted.kind == HeadKind::kSequence ? "seq_classif_dropout" : "classifier_dropout";
      add_head(at, body, wanted, config.probability(field, dropout));
    } else if (body.has("pooler")) {
      body.linear("pooler.dense", width, width);  // unused, but a classifier starts from it once this is saved
    }
  }

  Tensor embed(const Tensor& tokens, const Tensor& types, const Pass& pass) override {
    Tensor places = pass.positions.to(tokens.device());
    if (roberta_) {
      // Positions start after the padding token's id. That token has its id as its position, and is not counted.
      const Tensor counts = (tokens != pad_).to(kInt64);
      const Tensor before = cumsum(counts, 0) - counts;
      const Tensor firsts = arange(tokens.size(0), tokens.options()) - places;
      places = (before - index_select(before, 0, firsts) + 1) * counts + pad_;
    }
    const Tensor x = types_ ? words_(tokens) + types_(has_one_type_ ? zeros_like(types) : types) : words_(tokens);
    return dropout_(norm_(x + positions_(places)));
  }

 private:
  void add_head(const Scope& at, const Scope& body, const HeadConfig& wanted, double p) {
    const int64_t labels = std::ssize(wanted.labels);
    const nn::Slot<nn::Dropout> drop = at.dropout("dropout", p);
    if (wanted.is_new) at.ignore("classifier.*");
    if (wanted.is_new) at.ignore("qa_outputs.*");
    if (wanted.kind == HeadKind::kTokens || roberta_) body.ignore("pooler.*");
    if (wanted.kind == HeadKind::kSequence && roberta_) {
      const auto dense = wanted.linear(at, "classifier.dense", width, width);
      const auto out = wanted.linear(at, "classifier.out_proj", width, labels);
      head = [=](const Tensor& x) { return out(drop(tanh(dense(drop(x))))); };
      return;
    }
    std::function<Tensor(const Tensor&)> pool = [](const Tensor& x) { return x; };
    if (wanted.kind == HeadKind::kSequence && distil_) {
      head_modules.emplace_back("pre_classifier");
      const auto dense = wanted.linear(at, "pre_classifier", width, width);
      pool = [dense](const Tensor& x) { return relu(dense(x)); };
    } else if (wanted.kind == HeadKind::kSequence) {
      const bool is_trained = body.has("pooler");
      if (!is_trained) head_modules.emplace_back("bert.pooler");
      const auto dense =
          is_trained ? body.linear("pooler.dense", width, width) : wanted.linear(body, "pooler.dense", width, width);
      pool = [dense](const Tensor& x) { return tanh(dense(x)); };
    }
    const auto out = wanted.linear(at, "classifier", width, labels);
    head = [=](const Tensor& x) { return out(drop(pool(x))); };
  }

  bool roberta_, distil_;
  nn::Slot<nn::Layer> words_, positions_, types_, norm_;
  nn::Slot<nn::Dropout> dropout_;
  int64_t pad_ = -1;
  bool has_one_type_ = false;
};

template <Family Which>
struct Member final : Bert {
  Member(const Scope& at, const Config& config) : Bert(at, config, Which) {}
};

}  // namespace

constinit const Architecture kBert = Architecture::of<Member<Family::kBert>>("bert", "BertModel");
constinit const Architecture kRoberta = Architecture::of<Member<Family::kRoberta>>("roberta", "RobertaModel");
constinit const Architecture kXlmRoberta = Architecture::of<Member<Family::kRoberta>>("xlm-roberta", "XLMRobertaModel");
constinit const Architecture kDistilBert =
    Architecture::of<Member<Family::kDistilBert>>("distilbert", "DistilBertModel");

}  // namespace wick::models
