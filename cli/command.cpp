// Parses the command line. This is the only file that compiles CLI11.
#include "cli/command.h"

#include <CLI/CLI.hpp>

#include "cli/output.h"
#include "cli/values.h"
#include "runtime/join.h"
#include "runtime/quote.h"
#include "wick/system.h"

namespace wick::cli {
namespace {

// CLI11 reads "[a,b]" as a list and "++" as the end of a command. A final zero byte, which no real argument can hold,
// hides them from it.
std::string shielded(Text argument) { return argument.ends_with(']') || argument == "++" ? argument + '\0' : argument; }
std::string unshielded(Text argument) { return argument.substr(0, argument.find('\0')); }

CLI::Option* add_option(CLI::App& app, Text name, Text value_name, Text help, std::function<void(Text)> take) {
  const auto take_all = [name, take = std::move(take)](const CLI::results_t& values) {
    try {
      for (Text value : values) take(unshielded(value));
    } catch (const Error& error) {
      throw UsageError(name + ": " + error.what());
    }
    return true;
  };
  return app.add_option(name, take_all, help)->type_name(value_name)->take_last();
}

CLI::Option* add_path_option(CLI::App& app, Text name, Text value_name, Text help, std::string& path) {
  const bool is_input = name == "--train" || name == "--data" || name == "--dev" || name == "--adapter";
  const auto take = [&path, name, is_input](Text text) {
    if (is_input && !path.empty() && path != text)
      print_note(name + " takes one path, so " + printable(path) + " is not used");
    if (text.empty()) throw UsageError("the path is empty");
    if (text.starts_with("--")) throw UsageError("a value is missing before " + printable(text));
    path = text;
  };
  CLI::Option* option = add_option(app, name, value_name, help, take);
  return is_input ? option->take_all() : option;
}

std::string full_name(const CLI::App& command) {
  return command.get_parent() == nullptr ? command.get_name()
                                         : full_name(*command.get_parent()) + " " + command.get_name();
}

// CLI11's own message lists them backwards.
std::string unexpected(const CLI::App& app, const CLI::App& chosen) {
  const std::vector<std::string> words = app.remaining(true);
  const bool wants_name = !chosen.get_subcommands({}).empty();
  if (wants_name && !words.empty() && !words.front().starts_with('-'))
    return "there is no command " + quote(unshielded(words.front()));
  const bool may_be_prompt =
      !words.empty() && !words.front().starts_with('-') && chosen.get_option_no_throw("--prompt") != nullptr;
  return "not expected: " + join(words, " ", [](Text word) { return printable(unshielded(word)); }) +
         (may_be_prompt ? "; a text for the model goes after --prompt, in quotes" : "");
}

// Such as "inflection, images or lora".
std::string choices(const CLI::App& app) {
  std::string names = join(app.get_subcommands({}), ", ", [](const CLI::App* command) { return command->get_name(); });
  return names.replace(names.rfind(", "), 2, " or ");
}

}  // namespace

Command& Command::add_command(Text name, Text help, Run run) {
  app_.require_subcommand(0, 1);
  return commands_.emplace_back(*app_.add_subcommand(name, help), std::move(run));
}

void Command::add(Text name, Text value_name, Text help, std::function<void(Text)> take, Occurs occurs) {
  CLI::Option* option = add_option(app_, name, value_name, help, std::move(take));
  if (occurs == Occurs::kOnce) option->required();
  if (occurs == Occurs::kAnyTimes) option->take_all();
  if (occurs == Occurs::kInARow) option->take_all()->expected(1, -1)->allow_extra_args()->required();
}

void Command::add_path(Text name, Text value_name, Text help, std::string& path) {
  add_path_option(app_, name, value_name, help, path)->required();
}

void Command::add_optional_path(Text name, Text value_name, Text help, std::string& path) {
  add_path_option(app_, name, value_name, help, path);
}

void Command::add_count(Text name, Text help, std::optional<int64_t>& count) {
  add(name, "N", help, [&count](Text text) { count = parse_count(text, 1, kLargestCount); });
}

void Command::add_list(Text name, Text value_name, Text help, std::vector<std::string>& list) {
  const auto take = [&list](Text text) { list.push_back(text); };
  add(name, value_name, help, take, Occurs::kAnyTimes);
}

void Command::add_switch(Text name, Text help, const std::function<void()>& take) {
  app_.add_flag_callback(name, take, help);
}

void Command::add_switch(Text name, Text help, bool& on) {
  add_switch(name, help, [&on] { on = true; });
}

void Command::footer(Text text) { app_.footer(text); }

const Command& Command::chosen() const {
  for (const Command& command : commands_) {
    if (command.app_.parsed()) return command.chosen();
  }
  return *this;
}

void parse(int argc, char** argv, Invocation& invocation) {
  Arguments& arguments = invocation.arguments;
  CLI::App app("Trains and runs neural networks.", "wick");
  app.set_version_flag("--version", std::string("wick ") + version(), "Print the version and exit");
  Command wick(app);
  declare_commands(wick, arguments);

  // What follows "launch ... --" is another program's.
  const bool launches = argc > 1 && argv[1] == std::string("launch");
  if (launches) {
    char** dashes = std::find(argv, argv + argc, std::string("--"));
    arguments.inputs.assign(std::min(dashes + 1, argv + argc), argv + argc);
    argc = static_cast<int>(dashes - argv);
  }
  std::vector<std::string> reversed;
  for (int i = argc - 1; i > 0; --i) reversed.push_back(shielded(argv[i]));
  try {
    app.parse(reversed);
  } catch (const CLI::CallForHelp&) {
    const CLI::App& command = wick.chosen().app();
    return print(command.help(command.get_parent() == nullptr ? "" : full_name(*command.get_parent())));
  } catch (const CLI::CallForVersion& text) {
    return print(std::string(text.what()) + '\n');
  } catch (const CLI::ParseError& error) {
    invocation.name = full_name(wick.chosen().app());
    if (dynamic_cast<const CLI::ExtrasError*>(&error) == nullptr) throw UsageError(printable(error.what()));
    if (launches && arguments.inputs.empty()) throw UsageError("name the command to run after --");
    throw UsageError(unexpected(app, wick.chosen().app()));
  } catch (const UsageError&) {
    invocation.name = full_name(wick.chosen().app());
    throw;
  }

  const Command& command = wick.chosen();
  invocation.name = full_name(command.app());
  invocation.trains = app.got_subcommand("train");
  if (!command.run())
    throw UsageError((invocation.trains ? "name the task to train: " : "name a command: ") + choices(command.app()));
  invocation.command = command.run();
}

}  // namespace wick::cli
