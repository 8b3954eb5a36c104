// A shell's completion script holds all its words, so that a Tab never waits for the program.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <map>
#include <set>
#include <sstream>

#include "base/console.h"
#include "cli/command.h"
#include "config/reference.h"

namespace ingot::cli {
namespace {

// Each script gets the program's name, a function name made of it, and the cases of a function that
// prints the words of a topic: "commands", "COMMAND flags", "COMMAND words", "KEY=", or
// "COMMAND --flag" for a flag that takes a value, where a lone "-" leaves the value to the shell.

constexpr std::string_view kBashCompletion = R"script({function}_words() {{
  case $1 in
{cases}  esac
}}

{function}() {{
  local word=${{COMP_LINE:0:COMP_POINT}} typed='' topic each
  word=${{word##*[[:space:]]}}
  if [[ $COMP_CWORD == 1 ]]; then
    topic=commands
  elif [[ $word == -* ]]; then
    topic="${{COMP_WORDS[1]}} flags"
  elif [[ $word == *=* ]]; then
    topic=${{word%%=*}}= word=${{word#*=}}
    [[ $COMP_WORDBREAKS == *=* ]] || typed=$topic
  else
    topic="${{COMP_WORDS[1]}} ${{COMP_WORDS[COMP_CWORD - 1]}}"
    [[ -n $({function}_words "$topic") ]] || topic="${{COMP_WORDS[1]}} words"
  fi
  COMPREPLY=()
  for each in $({function}_words "$topic"); do
    [[ $each == "$word"* && $each != - ]] || continue
    [[ $each == *= ]] || each="$each "
    COMPREPLY+=("$typed$each")
  done
  # Where no word fits, the shell completes files by itself.
  [[ ${{#COMPREPLY[@]}} -gt 0 && $topic == *' words' ]] || return 0
  while IFS= read -r each; do COMPREPLY+=("$each"); done < <(compgen -f -- "$word")
}}

complete -o default -o nospace -F {function} {program}
)script";

constexpr std::string_view kZshCompletion = R"script(#compdef {program}

{function}_words() {{
  case $1 in
{cases}  esac
}}

{function}() {{
  local -a found
  local topic=${{PREFIX%%=*}}=
  if (( CURRENT == 2 )); then
    compadd -- $({function}_words commands)
  elif compset -P 1 '*='; then
    compadd -- $({function}_words $topic) || _files
  elif [[ $PREFIX == -* ]]; then
    compadd -- $({function}_words "$words[2] flags")
  else
    found=($({function}_words "$words[2] $words[CURRENT-1]"))
    (( $#found )) || found=($({function}_words "$words[2] words"))
    compadd -Q -S '' -- ${{(M)found:#*=}}
    compadd -- ${{found:#(*=|-)}}
    _files
  fi
  (( compstate[nmatches] > 0 ))
}}

# It is either loaded from a folder of fpath, or sourced.
if [[ $zsh_eval_context[-1] == loadautofunc ]]; then
  {function} "$@"
else
  compdef {function} {program}
fi
)script";

constexpr std::string_view kFishCompletion = R"script(function {function}_words
  switch $argv[1]
{cases}  end | string split ' '
end

function {function}
  set -l before (commandline -opc)
  set -l word (commandline -ct)
  if test (count $before) -eq 1
    {function}_words commands
  else if string match -q -- '-*' "$word"
    {function}_words "$before[2] flags"
  else if string match -q -- '*=*' "$word"
    set -l key (string split -m 1 = -- "$word")[1]
    printf '%s\n' $key=({function}_words "$key=")
  else
    set -l found ({function}_words "$before[2] $before[-1]")
    set -q found[1]; or set found ({function}_words "$before[2] words")
    string match -v -- - $found
  end
end

complete -c {program} -a '({function})'
complete -c {program} -n 'test (count (commandline -opc)) -eq 1' -f
)script";

enum class Shell { kBash, kZsh, kFish };

std::vector<std::string> spellings(Shell /*tag*/) { return {"bash", "zsh", "fish"}; }

using WordsByTopic = std::map<std::string, std::set<std::string>>;

/// Whether every shell takes it as it stands.
bool is_bare_word(const std::string& word) {
  return !word.empty() && std::ranges::all_of(word, [](unsigned char letter) {
    return (letter < 128 && std::isalnum(letter) != 0) ||
           std::string_view("_-.,/+=").find(static_cast<char>(letter)) != std::string_view::npos;
  });
}

/// Its values, if its type only lists some: "fp32 or bf16, or auto".
std::set<std::string> listed_values(const config::Key& key) {
  std::set<std::string> values(key.words.begin(), key.words.end());
  std::istringstream type(key.type);
  for (std::string word; type >> word;) {
    if (word.ends_with(',')) word.pop_back();
    if (key.words.empty() && (word == "a" || word == "text" || word.find('/') != std::string::npos))
      return {};
    if (word != "or" && (key.words.empty() || word == "auto" || word == "null"))
      values.insert(word);
  }
  return values;
}

WordsByTopic completion_words() {
  WordsByTopic words{{"commands", {"--help", "--version"}}};
  for (const auto& [name, command] : all_commands()) {
    words["commands"].insert(name);
    words[name + " flags"].insert("--help");
    auto& arguments = words[name + " words"];
    for (const auto& word : command->known_arguments()) arguments.insert(word);
    std::set<std::string> keys;
    for (const auto& key : config::flattened(command->keys())) {
      if (key.name.find(".N.") != std::string::npos) continue;
      keys.insert(key.name);
      arguments.insert(key.name + "=");
      words[key.name + "="].merge(listed_values(key));
    }
    for (const Option& option : command->options()) {
      if (!option.name.starts_with('-')) continue;
      words[name + " flags"].insert(option.name);
      const std::string& value = option.value_name;
      if (value.empty() || value == "SETTING" || value.starts_with("KEY=")) continue;
      words[name + " " + option.name] = value == "KEY" ? keys : std::set<std::string>{"-"};
    }
  }
  return words;
}

std::string completion_cases(Shell shell) {
  // Many commands take the same keys.
  std::map<std::set<std::string>, std::vector<std::string>> topics;
  for (auto& [topic, words] : completion_words()) {
    std::erase_if(words, [](const std::string& word) { return !is_bare_word(word); });
    if (!words.empty()) topics[words].push_back("'" + topic + "'");
  }
  std::string cases;
  for (const auto& [words, names] : topics) {
    const auto print = fmt::format("printf '%s\\n' '{}'", fmt::join(words, " "));
    cases += shell == Shell::kFish
                 ? fmt::format("    case {}\n      {}\n", fmt::join(names, " "), print)
                 : fmt::format("    {}) {} ;;\n", fmt::join(names, " | "), print);
  }
  return cases;
}

class Completion final : public Command {
 public:
  std::string summary() const override {
    return "Print the script with which a shell completes commands, flags and keys.";
  }
  config::Keys keys() override { return {}; }
  std::vector<std::string> known_arguments() const override { return spellings(Shell()); }

  std::vector<Option> options() override {
    return {{"SHELL", "bash, zsh or fish.", &shell_},
            {"--name", "The program to complete, if it is one built on ingot. Default: ingot.",
             &name_, "NAME"}};
  }

  ExitStatus run(const config::Settings& settings) override {
    keys().read(settings.root());
    Shell shell{};
    read_flag("SHELL", shell_, shell, [](config::Key& /*key*/) {});
    const std::string program = name_.value_or("ingot");
    if (!is_bare_word(program) || program.starts_with('-') ||
        program.find_first_of("/=,") != std::string::npos) {
      throw InputError({.place = "--name",
                        .cause = fmt::format("{:?} is not the plain name of a program", program),
                        .fix = "give its file name, in letters, digits and any of _-.+"});
    }
    const std::array scripts{kBashCompletion, kZshCompletion, kFishCompletion};
    console::print(fmt::format(fmt::runtime(scripts.at(static_cast<size_t>(shell))),
                               fmt::arg("program", program), fmt::arg("function", "_" + program),
                               fmt::arg("cases", completion_cases(shell))));
    return kDone;
  }

 private:
  std::optional<std::string> shell_;
  std::optional<std::string> name_;
};

}  // namespace

std::unique_ptr<Command> completion_command() { return std::make_unique<Completion>(); }

}  // namespace ingot::cli
