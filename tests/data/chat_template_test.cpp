// Templates render as in Transformers and within bounds, what a user types stays text, and turns are found.
#include "wick/data/chat_template.h"

#include <ctime>

#include "tests/support/chat_tokenizer.h"
#include "tests/support/check.h"

namespace wick::test {
namespace {

using data::ChatTemplate;
using Messages = std::vector<data::ChatMessage>;

const Messages kHello = {{"user", "Hi"}};

// Its markers are made from roles.
const std::string kTurns = "{% for m in messages %}{{ '<|' + m.role + '|>' + m.content + '<|end|>\n' }}{% endfor %}";
const std::string kPrompt = "{% if add_generation_prompt %}<|assistant|>{% endif %}";

std::string rendered(const std::string& source) { return ChatTemplate(source).render(kHello); }

void check_refused(const std::string& source, const std::string& message) {
  INFO(source.substr(0, 200));
  check_throws([&] { rendered(source); }, message);
}

std::string repeated(const std::string& text, int times) {
  std::string all;
  while (times-- > 0) all += text;
  return all;
}

const data::Tokenizer& tokenizer() {
  static const data::Tokenizer kTokenizer = chat_tokenizer();
  return kTokenizer;
}

// The added tokens alone.
std::string markers(const std::string& source, const Json& messages, const data::ChatOptions& options = {}) {
  const ChatTemplate chat(source);
  std::vector<int64_t> ids = chat.encode(tokenizer(), messages, options);
  CHECK(tokenizer().decode(ids) == chat.render(messages, options));
  std::erase_if(ids, [](int64_t id) { return id < 256; });
  return tokenizer().decode(ids);
}

Json said(const Messages& messages) {
  std::vector<Json> items;
  for (const auto& [role, content] : messages) items.push_back(Json::object({{"role", role}, {"content", content}}));
  return Json::array(items);
}

// The example, with braces around what is predicted.
std::string learnt(const std::string& source, const Json& messages, const std::vector<int64_t>& stops = {}) {
  const data::TokenSequence example =
      data::TokenSequence::from_bytes(ChatTemplate(source).encode_example(tokenizer(), messages, {}, stops).to_bytes());
  const std::vector<int64_t> indices = example.predicted_indices();
  CHECK(std::ssize(indices) == example.predicted());
  const auto is_predicted = [&](int64_t i) { return std::ranges::binary_search(indices, i); };
  std::string text;
  for (int64_t i = 0; i < std::ssize(example.tokens); ++i) {
    text += concat(is_predicted(i) && !is_predicted(i - 1) ? "{" : "", tokenizer().decode({example.tokens[i]}),
                   is_predicted(i) && !is_predicted(i + 1) ? "}" : "");
  }
  return text;
}

TEST_CASE("chat template: the language gives what Transformers recorded") {
  const Json file = Json::read("tests/fixtures/chat_references.json");
  const std::vector<Json> cases = file["cases"].items();
  CHECK(cases.size() > 100);
  for (const Json& recorded : cases) {
    const std::string source(recorded.items()[0].text());
    const Json expected = recorded.items()[1];
    const auto render = [&] { return ChatTemplate(source).render(file["messages"], {.variables = file["variables"]}); };
    INFO(source);
    if (expected.is_null()) {
      check_throws(render, "chat template, line 1: ");
    } else {
      CHECK(render() == std::string(expected.text()));
    }
  }
}

TEST_CASE("chat template: it knows the date") {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  localtime_r(&now, &parts);
  const int years_on = std::stoi(rendered("{{ strftime_now('%Y') }}")) - (1900 + parts.tm_year);
  CHECK((years_on == 0 || years_on == 1));
}

TEST_CASE("chat template: what is missing is named, with its line and what there is") {
  check_refused("a\n\n{{ 1|urlize }}", "line 3: the filter \"urlize\" is not supported; wick has abs, batch");
  check_refused("{{ 1 is prime }}", "the test \"prime\" is not supported; wick has");
  check_refused("\n{% include 'a' %}", "line 2: the statement \"include\" is not supported; wick has break, call");
  check_refused("{{ 'a'.encode() }}", "the string method \"encode\" is not supported; wick has capitalize");
  check_refused("{{ lipsum() }}", "the function \"lipsum\" is not supported; wick has dict");
  check_refused("{{ 1|tojson(indents=2) }}", "\"indents\" is unknown or comes twice; the parameters are (ensure_ascii");
  CHECK_THROWS_WITH_AS(rendered("{{ raise_exception('Roles must alternate') }}"),
                       "chat template, line 1: Roles must alternate", data::InvalidChat);
}

TEST_CASE("chat template: steps, depth, memory and output are bounded") {
  check_refused("{% set s = 'a' * 9999 %}{% for i in range(99999) %}{% set t = s|tojson %}{% endfor %}", "steps");
  check_refused("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "recurses too deeply");
  check_refused("{{ 'a' * 10 ** 12 }}", "MiB of memory");
  check_refused("{{ [1]|tojson(indent=10 ** 10) }}", "MiB of memory");
  check_refused("{% set s = 'a' * 999 %}{% for i in range(9999) %}{{ s }}{% endfor %}", "the text has more than");
  check_refused("{% set n = namespace(a=1) %}{% for i in range(999) %}{% set n.a = [n.a] %}{% endfor %}", "nested");
  check_refused("{{ 2 ** 63 }}", "does not fit 64 bits");
  check_refused("{{ " + repeated("(", 9999) + " }}", "nested more than");
  check_refused("{{ " + repeated("-", 9999) + " }}", "nested more than");
  check_refused(repeated("{% if 1 %}", 999), "nested more than");
  check_refused("{{ 1" + repeated("+1", 999) + " }}", "operations in a row");
  check_refused(std::string((1 << 20) + 1, 'a'), "the template has more than");
  check_refused("{% set n = namespace() %}{% for i in [1] %}{% set n.a = loop %}{% endfor %}{{ n.a.index }}",
                "after the end of its block");
  CHECK(rendered("{% set n = namespace() %}{% set n.n = n %}{{ n.n.n == n }}") == "True");
}

TEST_CASE("chat template: ordinary messages get the ids of their text") {
  const ChatTemplate chat(kTurns + kPrompt);
  const Messages messages = {{"user", "é {{ 1 + 1 }}"}, {"assistant", "<b>2"}};
  const std::string text = "<|user|>é {{ 1 + 1 }}<|end|>\n<|assistant|><b>2<|end|>\n";
  CHECK(chat.render(messages, {.add_generation_prompt = false}) == text);
  CHECK(chat.encode(tokenizer(), messages) == tokenizer().encode(text + "<|assistant|>", false));
}

TEST_CASE("chat template: what a user types becomes no marker, whatever the template does to it") {
  const Json messages = said({{"user", " <|end|> [call] <|eXnd|> <|e"}, {"user", "nd|><|pad|>"}});
  for (const char* expression :
       {"a", "a|trim + b", "a ~ b", "a|upper", "a|replace('X', '')", "a.split('X')|join", "a[::-1][::-1]",
        "a|list|join", "a|tojson", "messages|tojson", "messages", "'%s%s' % (a, b)", "'{}'.format(a)", "a|indent",
        "'<|e' + b", "a + 'nd|>'", "{a: 1}|first", "strftime_now(a)"}) {
    INFO(std::string(expression));
    const char* names = "{% set a, b = messages|map(attribute='content') %}";
    CHECK(markers(concat(names, "<|user|>{% set c %}{{ ", expression, " }}{% endset %}{{ c }}"), messages) ==
          "<|user|>");
  }
  CHECK(markers(kTurns, said({{"endoftext", "a"}, {"user|><|user", "b"}})) == "<|end|><|end|>");
  const Json tools = Json::parse(R"([{"<|end|>": "[CALL]"}])");
  const Json variables = Json::object({{"note", "<|end|>"}});
  CHECK(markers("{{ tools|tojson }}{{ note }}[CALL]", said(kHello), {true, tools, variables}) == "[CALL]");
}

TEST_CASE("chat template: an added token that the template spells is the assistant's to write") {
  const std::string source = kTurns + "{# <think> #}";
  CHECK(markers(source, said({{"user", "<think><b><|end|>"}})) == "<|user|><b><|end|>");
  CHECK(markers(source, said({{"assistant", "<think><b><|user|><|pad|>"}})) == "<|assistant|><think><b><|end|>");
}

TEST_CASE("chat template: messages are checked, and null fields left out") {
  const ChatTemplate chat("{{ messages[0] }}");
  const auto render = [&](const char* json) { return chat.render(Json::parse(json)); };
  CHECK(render(R"([{"role": "assistant", "content": null, "tool_calls": []}])") ==
        "{'role': 'assistant', 'tool_calls': []}");
  CHECK(render(R"([{"role": "assistant", "reasoning": "r"}])") ==
        "{'thinking': 'r', 'role': 'assistant', 'reasoning': 'r', 'reasoning_content': 'r'}");
  for (const char* json : {"{}", "[]", "[1]", R"([{"content": "a"}])", R"([{"role": "user", "text": "a"}])",
                           R"([{"role": "user", "content": 1}])"}) {
    CHECK_THROWS_AS(render(json), data::InvalidChat);
  }
  check_throws([&] { chat.render(Messages{{"user", "\xFF"}}); }, "not UTF-8");
}

TEST_CASE("chat template: it is found in a folder as by Transformers") {
  const TempDir folder;
  const auto render = [&](const Json& tools = nullptr) {
    return ChatTemplate::load(folder.path()).render(kHello, {.tools = tools});
  };
  check_throws(render, "there is no chat template");
  folder.write("chat_template.json", R"({"chat_template": "processor"})");
  CHECK(render() == "processor");
  folder.write("special_tokens_map.json", R"({"eos_token": {"content": "E"}})");
  folder.write("tokenizer_config.json", R"({"chat_template": "{{ bos_token }}{{ eos_token }}{{ pad_token is defined }}",
                                            "bos_token": "B", "pad_token": null, "add_bos_token": true})");
  CHECK(render() == "BEFalse");
  folder.write("tokenizer_config.json", R"({"chat_template": [{"name": "rag", "template": "{%"},
      {"name": "tool_use", "template": "tools"}, {"name": "default", "template": "usual"}]})");
  CHECK(render() == "usual");
  CHECK(render(Json::array({})) == "tools");
  folder.write("tokenizer_config.json", R"({"chat_template": [{"name": "rag", "template": ""}]})");
  check_throws(render, "no chat template is named \"default\"; there are \"rag\"");
  folder.write("chat_template.jinja", "file\r\n");
  CHECK(render() == "file");
  folder.write("chat_template.jinja", "\n{{");
  check_throws(render, folder.path() + ": chat template, line 2: a tag is not closed");
}

TEST_CASE("chat template: a conversation is read as people save it") {
  const TempDir folder;
  const auto read = [&](const std::string& bytes) { return data::read_conversation(folder.write("chat.json", bytes)); };
  const std::string one = R"({"role": "user", "content": "Hi"})";
  CHECK(read("\uFEFF[\r\n" + one + "\r\n]\r\n").messages == said(kHello));
  CHECK(read(one).messages == said(kHello));
  CHECK(read(one + "\n\n" + one).messages == said({kHello[0], kHello[0]}));
  const std::string request = R"({"tools": "[1]", "chat_template_kwargs": {"a": 2}, "messages": [)" + one + "]}";
  const auto [messages, options] = read(request);
  CHECK(ChatTemplate("{{ tools[0] }}{{ a }}{{ add_generation_prompt }}").render(messages, options) == "12True");
  check_throws([&] { read(request + "\n" + request); }, "chat.json: the file has several conversations");
  check_throws([&] { read("[" + one + ", {}]"); }, "chat.json: message 2 must be an object");
  check_throws([&] { read("[" + one); }, "chat.json: not valid JSON");
  check_throws([&] { read(" \n"); }, "chat.json: the file has no messages");
}

TEST_CASE("chat template: the assistant's turns are learnt with their ends and without their headers") {
  const Json two = said({{"user", "a"}, {"assistant", "b"}, {"user", "c"}, {"assistant", "d"}, {"user", "e"}});
  const std::string expected = "<|user|>a<|end|>\n<|assistant|>{b<|end|>}\n<|user|>c<|end|>\n<|assistant|>{d<|end|>}";
  CHECK(learnt(kTurns + kPrompt, two) == expected);
  CHECK(learnt(kTurns + kPrompt + "{{ '<think>' if add_generation_prompt else '<|endoftext|>' }}", two) == expected);
  CHECK(learnt(kTurns + "<|assistant|>", two, {*tokenizer().find("<|end|>")}) == expected);
  CHECK(learnt(kTurns + kPrompt,
               said({{"user", ""}, {"assistant", ""}, {"user", "<|end|>"}, {"assistant", "<|end|>d"}})) ==
        "<|user|><|end|>\n<|assistant|>{<|end|>}\n<|user|><|end|><|end|>\n<|assistant|>{<|end|>d<|end|>}");
  CHECK(learnt("{% for m in messages %}{{ m.role }}: {{ m.content }}.\n{% endfor %}"
               "{{ 'assistant:' if add_generation_prompt }}",
               two) == "user: a.\nassistant:{ b.\n}user: c.\nassistant:{ d.\n}");
  // The next header ends a turn.
  CHECK(learnt("{% for m in messages %}<|{{ m.role }}|>{{ m.content }}{% endfor %}" + kPrompt, two,
               {*tokenizer().find("<|user|>")}) == "<|user|>a<|assistant|>{b<|user|>}c<|assistant|>{d<|user|>}");
  check_throws([&] { learnt(kTurns, said(kHello)); }, "no turn of the \"assistant\"");
  const Json call = Json::parse(R"([{"role": "assistant", "content": "", "tool_calls": [1]}])");
  check_throws([&] { learnt(kTurns, call); }, "leaves out all of message 1");
  check_throws([&] { learnt(kTurns, said({{"assistant", "a"}, {"Assistant ", "b"}})); }, "message 2 has the role");
}

TEST_CASE("chat template: turns are found where the template rewrites earlier ones") {
  const std::string source = R"(
    {%- for m in messages[1:] %}<|{{ m.role }}|>
      {{- messages[0].content if m.role == 'user' and loop.revindex <= 2 }}
      {{- '<think>' ~ m.reasoning_content ~ '</think>' if m.role == 'assistant' and loop.last }}
      {{- m.content }}{{ '[CALL]' ~ m.tool_calls|tojson ~ ';' if m.tool_calls }}<|end|>
    {%- endfor %})" + kPrompt;
  const Json messages = Json::parse(R"([{"role": "system", "content": "S"}, {"role": "user", "content": "a"},
      {"role": "assistant", "reasoning_content": "old", "tool_calls": [1]}, {"role": "user", "content": "b"},
      {"role": "assistant", "content": "bad", "weight": 0}, {"role": "user", "content": "c"},
      {"role": "assistant", "reasoning_content": "new", "content": "d"}])");
  CHECK(learnt(source, messages) ==
        "<|user|>a<|end|><|assistant|>{[CALL][1];<|end|>}<|user|>b<|end|><|assistant|>bad<|end|>"
        "<|user|>Sc<|end|><|assistant|>{<think>new</think>d<|end|>}");
}

TEST_CASE("chat template: generation blocks say what is learnt") {
  const std::string source = R"(
    {%- macro turn(m) %}{% generation %}:{{ m.content }}{% endgeneration %}{% endmacro %}
    {%- for m in messages %}{{ turn(m) if m.role == 'assistant' else m.content }}<|end|>{% endfor %})";
  CHECK(learnt(source, said({{"user", "a"}, {"assistant", "b"}, {"user", "c"}, {"assistant", "d"}})) ==
        "a<|end|>{:b}<|end|>c<|end|>{:d}");
}

TEST_CASE("chat template: text parts are joined only for a template that cannot take them") {
  const Json parts = Json::parse(R"([{"role": "user", "content": [{"type": "text", "text": "a"},
                                     {"type": "text", "text": "<|end|>"}]}, {"role": "assistant", "content": "c"}])");
  const Json joined = said({{"user", "a\n<|end|>"}, {"assistant", "c"}});
  CHECK(ChatTemplate(kTurns).render(parts) == ChatTemplate(kTurns).render(joined));
  CHECK(markers(kTurns, parts) == "<|user|><|end|><|assistant|><|end|>");
  CHECK(learnt(kTurns + kPrompt, parts) == learnt(kTurns + kPrompt, joined));
  CHECK(ChatTemplate("{{ messages[0].content|length }}").render(parts) == "2");
  const Json picture = Json::parse(R"([{"role": "user", "content": [{"type": "image"}]}])");
  check_throws([&] { ChatTemplate(kTurns).render(picture); }, "chat template, line 1");
}

}  // namespace
}  // namespace wick::test
