#include "text/jinja/template.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <sstream>

#include "text/jinja/builtins.h"
#include "text/jinja/from_json.h"

namespace ingot::test {
namespace {

namespace jinja = text::jinja;
using testing::HasSubstr;

std::string repeated(std::string_view text, int times) {
  std::string all;
  for (int i = 0; i < times; ++i) all += text;
  return all;
}

/// "line: cause" of the error that parsing or rendering ends in.
std::string failure(const std::string& source) {
  try {
    return "rendered " + jinja::Template(source).render({}).text.substr(0, 100);
  } catch (const jinja::Error& error) {
    return std::to_string(error.line()) + ": " + error.what();
  }
}

// The first line holds variables, and each other one a template and its output.
// tests/cli/test_chat_generate.py checks those outputs against transformers.
TEST(Jinja, RendersWhatTransformersDoes) {
  std::istringstream lines(read_file(INGOT_SOURCE_DIR "/tests/unit/text/jinja/cases.jsonl"));
  std::string line;
  std::getline(lines, line);
  const Json given = Json::parse(line);
  const jinja::Variables variables{{"m", jinja::from_json(given["m"])},
                                   {"d", jinja::from_json(given["d"])}};
  int count = 0;
  for (; std::getline(lines, line); ++count) {
    const auto [source, expected] = Json::parse(line).get<std::pair<std::string, std::string>>();
    SCOPED_TRACE(source);
    EXPECT_NO_THROW(EXPECT_EQ(jinja::Template(source).render(variables).text, expected));
  }
  EXPECT_GT(count, 50);
}

TEST(Jinja, RefusesUnknownSyntaxByNameAndLine) {
  EXPECT_EQ(failure("a\n{% include 'b' %}"), "2: the tag 'include' is not supported");
  EXPECT_EQ(failure("\n\n{{ a | wordwrap }}"), "3: the filter 'wordwrap' is not supported");
  EXPECT_EQ(failure("{% if 1 %}\n{{ a is prime }}{% endif %}"),
            "2: the test 'prime' is not supported");
  EXPECT_EQ(failure("{{ 'a'.zfill(2) }}"), "1: a string has no method 'zfill'");
  EXPECT_EQ(failure("{{ [].append(1) }}"), "1: a list has no method 'append'");
  EXPECT_EQ(failure("{{ lipsum() }}"), "1: expected a function, not undefined 'lipsum'");
  EXPECT_EQ(failure("{{ 1 | tojson(width=2) }}"), "1: unexpected argument 'width'");
  EXPECT_EQ(failure("{% for a in b recursive %}"), "1: a 'recursive' loop is not supported");
}

TEST(Jinja, SaysWhatIsMalformed) {
  EXPECT_EQ(failure("{% if a %}\nb"), "2: expected 'endif', not the end of the template");
  EXPECT_EQ(failure("{% if a %}{% endfor %}"),
            "1: 'endfor' does not belong to the tag that is open");
  EXPECT_EQ(failure("\n{{ a\n\n"), "2: a tag is never closed with }}");
  EXPECT_EQ(failure("{{ 'a }}"), "1: a string is never closed");
  EXPECT_EQ(failure("{# a"), "1: a comment is never closed");
  EXPECT_EQ(failure("{{ a ? b }}"), "1: expected '}}', not '?'");
  EXPECT_EQ(failure("{% break %}"), "1: 'break' is outside a loop");
  EXPECT_THAT(failure("{{ '\\ud800' }}"), HasSubstr("does not name a character"));
  EXPECT_THAT(failure("\xff"), HasSubstr("not UTF-8"));
}

TEST(Jinja, FailsWherePythonWould) {
  EXPECT_EQ(failure("\n{{ raise_exception('No ' ~ 1) }}"), "2: No 1");
  EXPECT_EQ(failure("{{ 'a' + eos_token }}"), "1: cannot add a string and undefined 'eos_token'");
  EXPECT_EQ(failure("{{ {}['a'].b }}"), "1: cannot take 'b' of undefined 'a'");
  EXPECT_THAT(failure("{% for a in none %}{% endfor %}"), HasSubstr("loop over, not none"));
  EXPECT_THAT(failure("{% set a, b = [1] %}"), HasSubstr("cannot unpack 1 values into 2"));
  EXPECT_THAT(failure("{{ 1 // 0 }}"), HasSubstr("division by zero"));
}

TEST(Jinja, RefusesIntegersThatOverflow) {
  for (const std::string sum : {"9223372036854775807 + 1", "2 ** 64", "9223372036854775808",
                                "(-9223372036854775807 - 1) // -1", "1e30 | int"}) {
    EXPECT_THAT(failure("{{ " + sum + " }}"), HasSubstr("64 bits")) << sum;
  }
}

TEST(Jinja, BoundsNestingAndRecursion) {
  const std::string grow = "{% set n = namespace(a=0) %}{% for i in range(999) %}{% set n.a = ";
  for (const auto& source :
       {"{{ " + repeated("(", 9999) + " }}", "{{ " + repeated("-", 9999) + "1 }}",
        "{{ " + repeated("not ", 9999) + "1 }}", "{{ a" + repeated(".a", 9999) + " }}",
        "{{ a" + repeated("|trim", 9999) + " }}", "{% set " + repeated("(", 9999) + " %}",
        repeated("{% if 1 %}", 9999), grow + "[n.a] %}{% endfor %}",
        grow + "{1: n.a}.get %}{% endfor %}",
        std::string("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}")}) {
    EXPECT_THAT(failure(source), HasSubstr("nest deeper than the limit")) << source.substr(0, 80);
  }
  EXPECT_EQ(failure("{{ 0" + repeated(" + 1", 9999) + " }}"), "rendered 9999");
}

TEST(Jinja, BoundsWorkAndSize) {
  const std::string twice = "{% set n = namespace(a='a') %}{% for i in range(90) %}{% set n.a = ";
  EXPECT_THAT(
      failure("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"),
      HasSubstr("steps"));
  EXPECT_THAT(failure(twice + "[n.a, n.a] %}{% endfor %}{{ n.a == n.a }}"), HasSubstr("steps"));
  EXPECT_THAT(failure("{{ '' * 9999999999999 }}"), HasSubstr("steps"));
  EXPECT_THAT(failure(twice + "n.a + n.a %}{% endfor %}"), HasSubstr("bytes"));
  EXPECT_THAT(failure("{{ range(9999999999) }}"), HasSubstr("limit"));
  EXPECT_THAT(failure(std::string(jinja::kMaxSourceBytes + 1, 'a')), HasSubstr("limit"));
}

TEST(Jinja, RefusesAMacroThatOutlivesItsVariables) {
  EXPECT_THAT(failure("{% set n = namespace() %}{% for a in [1] %}{% macro f() %}{{ a }}"
                      "{% endmacro %}{% set n.f = f %}{% endfor %}{{ n.f() }}"),
              HasSubstr("after its block ended"));
}

TEST(Jinja, FormatsTheTimeItIsGiven) {
  const jinja::Template format("{{ now('%A %d %b %Y %H:%M%Z') }}");
  EXPECT_EQ(format.render({{"now", jinja::strftime_at("2024-02-29 13:05:00")}}).text,
            "Thursday 29 Feb 2024 13:05");
  EXPECT_THROW(jinja::strftime_at("2023-02-29"), jinja::Error);
}

}  // namespace
}  // namespace ingot::test
