// Reads the settings of a speech model, and makes its prompts by the rules that Transformers follows.
#include "models/speech/settings.h"

#include <algorithm>

#include "data/text/unicode.h"
#include "formats/folder.h"
#include "runtime/join.h"

namespace wick::models {
namespace {

constexpr std::string_view kLanguageNames =
    ",af=afrikaans,am=amharic,ar=arabic,as=assamese,az=azerbaijani,ba=bashkir,be=belarusian,bg=bulgarian,bn=bengali,"
    "bo=tibetan,br=breton,bs=bosnian,ca=catalan,cs=czech,cy=welsh,da=danish,de=german,el=greek,en=english,es=spanish,"
    "et=estonian,eu=basque,fa=persian,fi=finnish,fo=faroese,fr=french,gl=galician,gu=gujarati,ha=hausa,haw=hawaiian,"
    "he=hebrew,hi=hindi,hr=croatian,ht=haitian creole,hu=hungarian,hy=armenian,id=indonesian,is=icelandic,it=italian,"
    "ja=japanese,jw=javanese,ka=georgian,kk=kazakh,km=khmer,kn=kannada,ko=korean,la=latin,lb=luxembourgish,"
    "ln=lingala,lo=lao,lt=lithuanian,lv=latvian,mg=malagasy,mi=maori,mk=macedonian,ml=malayalam,mn=mongolian,"
    "mr=marathi,ms=malay,mt=maltese,my=myanmar,ne=nepali,nl=dutch,nn=nynorsk,no=norwegian,oc=occitan,pa=punjabi,"
    "pl=polish,ps=pashto,pt=portuguese,ro=romanian,ru=russian,sa=sanskrit,sd=sindhi,si=sinhala,sk=slovak,"
    "sl=slovenian,sn=shona,so=somali,sq=albanian,sr=serbian,su=sundanese,sv=swedish,sw=swahili,ta=tamil,te=telugu,"
    "tg=tajik,th=thai,tk=turkmen,tl=tagalog,tr=turkish,tt=tatar,uk=ukrainian,ur=urdu,uz=uzbek,vi=vietnamese,"
    "yi=yiddish,yo=yoruba,yue=cantonese,zh=chinese,";

// These ask for another search than a greedy one.
constexpr std::string_view kLacking[] = {"do_sample",     "condition_on_prev_tokens", "bad_words_ids",
                                         "sequence_bias", "forced_bos_token_id",      "forced_eos_token_id"};
constexpr std::pair<std::string_view, double> kNeutral[] = {
    {"num_beams", 1}, {"repetition_penalty", 1}, {"no_repeat_ngram_size", 0}, {"min_length", 0}, {"min_new_tokens", 0}};

constexpr size_t kMostBytesPerToken = 64;

// "de" for "de", "German", "de-AT" and "<|de|>".
std::string code_of(std::string_view language) {
  if (language.starts_with("<|") && language.ends_with("|>")) language = language.substr(2, language.size() - 4);
  std::string code(language.substr(0, language.find_first_of("-_")));
  for (char& c : code) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  const size_t name = code.find(',') == std::string::npos ? kLanguageNames.find('=' + code + ',') : std::string::npos;
  if (name == std::string::npos) return code;
  const size_t first = kLanguageNames.rfind(',', name) + 1;
  return std::string(kLanguageNames.substr(first, name - first));
}

// The text that the window seems to follow, if there is any.
std::vector<int64_t> previous_text(const SpeechSettings& settings, std::string_view text,
                                   const data::Tokenizer& tokenizer) {
  if (text.find_first_not_of(" \t\r\n") == std::string_view::npos) return {};
  if (!settings.previous) fail("transcribe", "this model takes no prompt");
  const auto most = static_cast<size_t>(settings.context / 2 - 1);
  text = text.substr(0, text.find_last_not_of(" \t\r\n") + 1).substr(text.find_first_not_of(" \t\r\n"));
  std::vector<int64_t> tokens;
  if (text.size() <= most * kMostBytesPerToken) tokens = tokenizer.encode(concat(" ", text), false);
  if (tokens.empty() || tokens.size() > most) fail("transcribe", "the prompt may have at most ", most, " tokens");
  for (const int64_t token : tokens) {
    if (token >= settings.end) fail("transcribe", "the prompt spells the special token ", tokenizer.decode({token}));
  }
  tokens.insert(tokens.begin(), *settings.previous);
  return tokens;
}

}  // namespace

std::string language_name(std::string_view code) {
  const size_t entry = kLanguageNames.find(concat(",", code, "="));
  if (entry == std::string::npos) return std::string(code);
  const std::string_view rest = kLanguageNames.substr(entry + code.size() + 2);
  return std::string(rest.substr(0, rest.find(',')));
}

SpeechSettings::SpeechSettings(const Json& file, const Json& config, const data::Tokenizer& tokenizer,
                               const SpeechNetwork& network)
    : context(network.context) {
  const Config fields(file);
  for (const std::string_view name : kLacking) fields.refuse_if_set(name);
  for (const auto& [name, neutral] : kNeutral) {
    if (file.has(name) && file[name].real() != neutral) file[name].refuse("wick decodes speech greedily");
  }
  const int64_t last = network.vocab_size - 1;
  const auto field = [&](std::string_view name) { return file[name].value_or(config[name]); };
  const auto special = [&](std::string_view name, std::string_view spelling) -> std::optional<int64_t> {
    if (file.has(name)) return file[name].integer(0, last);
    const std::optional<int64_t> found = tokenizer.find(spelling);
    return found <= last ? found : std::nullopt;
  };

  start = field("decoder_start_token_id").integer(0, last);
  const std::vector<int64_t> ends = one_or_more_integers(field("eos_token_id"));
  fields.require(ends.size() == 1 && ends[0] <= last, "\"eos_token_id\" must be one token");
  end = ends[0];
  no_timestamps = special("no_timestamps_token_id", "<|notimestamps|>").value_or(-1);
  fields.require(no_timestamps > end, "\"no_timestamps_token_id\" must be there, and follow the end of text");
  if (no_timestamps - 1 > end) no_speech = no_timestamps - 1;  // its spelling differs from one checkpoint to the next
  previous = special("prev_sot_token_id", "<|startofprev|>");
  // Transformers passes over tokens that the model does not have.
  for (const auto& [name, tokens] :
       {std::pair("suppress_tokens", &suppressed), std::pair("begin_suppress_tokens", &suppressed_at_first)}) {
    if (file.has(name)) *tokens = file[name].integers(INT64_MIN, INT64_MAX);
    std::erase_if(*tokens, [&](int64_t token) { return token < 0 || token > last; });
  }
  if (file.has("max_initial_timestamp_index"))
    latest_first_timestamp = file["max_initial_timestamp_index"].integer(0, INT32_MAX);

  timestamps = fields.flag("return_timestamps", false);
  if (fields.flag("is_multilingual", true) && file.has("lang_to_id")) {
    for (const Json& entry : file["lang_to_id"].fields()) languages[code_of(entry.name())] = entry.integer(0, last);
    for (const Json& entry : file["task_to_id"].value_or(Json::object({})).fields())
      tasks[std::string(entry.name())] = entry.integer(0, last);
    if (file.has("language")) language = file["language"].text();
    if (file.has("task")) task = file["task"].text();
  }
  for (const Json& pair : field("forced_decoder_ids").value_or(Json::array({})).items()) {
    const std::vector<Json> parts = pair.items();
    fields.require(parts.size() == 2 && parts[0].integer(0, INT32_MAX) == std::ssize(forced) + 1,
                   "\"forced_decoder_ids\" must be pairs of a place and a token, for the places from 1 on");
    if (parts[1].is_null()) {
      forced.emplace_back();
    } else if (const int64_t token = parts[1].integer(0, last); token != no_timestamps) {
      forced.emplace_back(token);
    }
  }
  fields.require(std::ssize(forced) + 5 < context / 2, "the prompt leaves the decoder no room");
}

SpeechPrompt SpeechSettings::prompt(const TranscribeOptions& options, const data::Tokenizer& tokenizer) const {
  const std::string& asked = options.language.empty() ? language : options.language;
  const std::string wanted_task = options.translate ? "translate" : task;
  SpeechPrompt made{previous_text(*this, options.prompt, tokenizer), code_of(asked)};
  made.tokens.push_back(start);

  std::vector<std::optional<int64_t>> steering = forced;
  if (languages.empty()) {
    // An English-only checkpoint has no token for its language, and an older fine-tuned one forces it.
    const std::string own = forced.empty() || !forced[0] ? "en" : code_of(tokenizer.decode({*forced[0]}));
    if (options.translate) fail("transcribe", "this model cannot translate");
    if (!asked.empty() && made.language != own)
      fail("transcribe", "this model knows only the language ", quote(own), ", not ", quote(asked));
    made.language = own;
  } else {
    if (!asked.empty() && !languages.contains(made.language)) {
      std::vector<std::string> codes;
      codes.reserve(languages.size());
      for (const auto& [code, token] : languages) codes.push_back(code);
      fail("transcribe", "the language ", quote(asked), " is not among the model's: ", printable(join(codes, ", ")));
    }
    if (!asked.empty() || !wanted_task.empty()) {
      const auto found = tasks.find(wanted_task.empty() ? "transcribe" : wanted_task);
      if (found == tasks.end() && !wanted_task.empty())
        fail("transcribe", "this model cannot ", printable(wanted_task));
      steering = {asked.empty() ? std::nullopt : std::optional(languages.at(made.language))};
      if (found != tasks.end()) steering.emplace_back(found->second);
    }
    if (steering.empty()) steering.emplace_back();
    for (const auto& [code, token] : languages) {
      if (steering[0] == token) made.language = code;
    }
    if (!steering[0]) {
      made.language_slot = made.tokens.size();
      steering[0] = start;
    }
  }
  for (const std::optional<int64_t>& token : steering) {
    if (token) made.tokens.push_back(*token);
  }
  return made;
}

}  // namespace wick::models
