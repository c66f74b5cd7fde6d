#include "operator/base/testing.h"

namespace claimant {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

std::string Refusal(std::string_view text) { return ErrorOf(ParseYamlDocuments(text, YamlScalars::kAsText)).message; }

std::string Repeated(std::string_view text, int times) {
  std::string all;
  for (int i = 0; i < times; ++i) all += fmt::format(fmt::runtime(text), i);
  return all;
}

TEST(Yaml, TypesScalarsAsKubectlDoes) {
  EXPECT_EQ(Yaml("[80, '80', yes, 1.5, 10.0.0.1, ~, 010]").Dump(), R"([80,"80",true,1.5,"10.0.0.1",null,8])");
  EXPECT_EQ(Must(ParseYaml("[0123, no]", YamlScalars::kAsText)).Dump(), R"(["0123","no"])");
}

TEST(Yaml, FollowsMergeKeys) {
  EXPECT_EQ(Yaml("{base: &b {p: 1, q: 2}, use: {q: 3, <<: *b}}")["use"], Yaml("{p: 1, q: 3}"));
}

TEST(Yaml, ErrorsGiveTheLineButNoValue) {
  EXPECT_THAT(ErrorOf(ParseYaml("a: 1\nb: 2\na: 3")).message, HasSubstr("line 3"));
  EXPECT_THAT(ErrorOf(ParseYaml("password: \"x\\Q\"")).message, Not(HasSubstr("Q")));
}

TEST(Yaml, KeepsTheLineEndsOfALastBlock) {
  EXPECT_EQ(Yaml("a: |\n  x")["a"].Text(), "x");
  EXPECT_EQ(Yaml("a: |\n  x\n\n")["a"].Text(), "x\n");
  EXPECT_EQ(Yaml("a: |+\n  x\n\n")["a"].Text(), "x\n\n");
}

TEST(Yaml, JsonMayHaveCommentsAndTrailingCommas) {
  constexpr std::string_view kUntidy = R"(// "exported": "today"
    { /* the first
         two */ "url": "https://a.test//b /* c */", // its "own"
      // "quote": "old",
      "quote": "\" // d",
      "plain": https://e.test, # it's "fine
    })";
  const Json tidy =
      Json::Object({{"url", "https://a.test//b /* c */"}, {"quote", "\" // d"}, {"plain", "https://e.test"}});
  EXPECT_EQ(Must(ParseYaml(kUntidy, YamlScalars::kAsText)), tidy);
  EXPECT_EQ(Yaml("a: b // c")["a"].Text(), "b // c");
  EXPECT_EQ(Yaml(R"({"a": "\ud83d\ude00"})")["a"].Text(), "\U0001F600");
}

TEST(Yaml, ASlipIsNamedWithItsLineAndIsNeverReadAsAnotherPassword) {
  using std::string_literals::operator""s;
  for (const auto& [line, cause] : StringMap{{"  password: \"hunter2\n", "not closed"},
                                             {"  password: 'hunter2\n  region: one\n\n  ", "not closed"},
                                             {"  password: !hunter2 more\n", "! starts a tag"},
                                             {"  password: &hunter2\n", "& starts an anchor"},
                                             {"  password: *hunter2\n", "* starts an alias"},
                                             {"  password: @hunter2\n", "Put it in quotes"},
                                             {"  password: {{ hunter2 }}\n", "template"},
                                             {"  password: hunter2\xE9\n", "not UTF-8"},
                                             {"  password: hunter2\0\n"s, "NUL byte"},
                                             {"\tpassword: hunter2\n", "tab"},
                                             {"  password:\u00A0hunter2\n  region: one\n", "no-break space"},
                                             {"\u00A0\u00A0password: hunter2\n", "invisible character"},
                                             {"```\n", "code fence"}}) {
    EXPECT_THAT(Refusal("auth:\n  username: ann\n" + line),
                AllOf(HasSubstr("at line 3: "), HasSubstr(cause), Not(HasSubstr("hunter2"))))
        << Printable(line);
  }
}

TEST(Yaml, AStrayCommaIsRefusedAndNotReadForEver) {
  for (const char* text : {",", "{\"a\": 1},\n", "[a]\n---\n, b"}) EXPECT_THAT(Refusal(text), HasSubstr("comma"));
}

TEST(Yaml, BoundsAliases) {
  std::string wide = "a0: &a0 [" + std::string(1000, 'x') + "]\n";
  for (int i = 1; i < 40; ++i) wide += fmt::format("a{0}: &a{0} [*a{1}, *a{1}]\n", i, i - 1);
  EXPECT_THAT(Refusal(wide), HasSubstr("larger than 64 MiB"));

  std::string deep = "a0: &a0 []\n";
  for (int i = 1; i < 200; ++i) deep += fmt::format("a{0}: &a{0} [*a{1}]\n", i, i - 1);
  EXPECT_THAT(Refusal(deep), HasSubstr("more than 100 levels deep"));
  EXPECT_THAT(Refusal("&a [*a]"), HasSubstr("inside what it refers to"));
}

TEST(Yaml, BoundsNestingKeysAndWhatIsInBrackets) {
  EXPECT_TRUE(ParseYaml(Repeated("- ", 100) + "a"));
  EXPECT_THAT(Refusal(Repeated("- ", 101) + "a"), HasSubstr("more than 100 levels deep"));
  EXPECT_THAT(Refusal(Repeated("key{}: a\n", 10'001)), HasSubstr("more than 10000 keys"));
  EXPECT_THAT(Refusal(std::string(1'000'000, '[')), HasSubstr("more than 100000 commas and brackets"));

  const std::string commas = "a: '" + std::string(60'000, ',') + "'\n";
  EXPECT_EQ(Must(ParseYamlDocuments(commas + "---\n" + commas)).size(), 2);
}

}  // namespace
}  // namespace claimant
