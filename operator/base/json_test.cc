#include "operator/base/address.h"
#include "operator/base/fields.h"
#include "operator/base/testing.h"

namespace claimant {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(Json, RoundTrips) {
  constexpr std::string_view kText = R"({"b":[1,-2.5,true,null,"é\n"],"a":{"id":9007199254740993}})";
  const Json json = Must(Json::Parse(kText));
  EXPECT_EQ(json.Dump(), kText);
  EXPECT_EQ(json["a"]["id"].AsInt(), 9007199254740993);
  EXPECT_EQ(Yaml("{a: 1, b: 2}"), Yaml("{b: 2, a: 1}"));
  EXPECT_NE(Yaml("{a: null}"), Yaml("{b: null}"));
}

TEST(Json, WrongTypesGiveNothing) {
  const Json json = Yaml("{a: 1}");
  EXPECT_TRUE(json["a"]["b"][3].IsNull());
  EXPECT_FALSE(json["a"].AsString());
  EXPECT_TRUE(json["a"].Items().empty());
}

TEST(Json, RefusesHostileText) {
  EXPECT_THAT(ErrorOf(Json::Parse(std::string(1'000'000, '['))).message, HasSubstr("levels deep"));
  EXPECT_THAT(ErrorOf(Json::Parse("[1e-2147483649]")).message, HasSubstr("too long"));
  EXPECT_THAT(ErrorOf(Json::Parse("{\"a\":1,\n\"a\":2}")).message, HasSubstr("line 2"));
  EXPECT_FALSE(Json::Parse("\"\xff\""));
  EXPECT_FALSE(Json::Parse(std::string("1\0x", 3)));
  EXPECT_FALSE(Json::Parse(""));
}

TEST(Fields, ReportsEveryFaultOnceByPath) {
  const Json json = Yaml("{spec: {port: 70000, hops: [10.0.0.1, x], box: 3, prot: TCP, none: null}}");
  Faults faults;
  const Fields spec = Fields(json, faults)["spec"];
  EXPECT_EQ(spec["port"].Int(1, 65535), 65535);
  for (const Fields& hop : spec["hops"].Items()) hop.Parsed(IpAddress::Parse);
  spec["box"]["inner"].String();
  spec["none"].NullableString();
  spec["absent"].NullableString();
  spec.RefuseOthers({"port", "hops", "box", "none"});

  std::vector<std::string> fields;
  for (const Fault& fault : faults.all()) fields.push_back(fault.field);
  EXPECT_EQ(Join(fields), "spec.port, spec.hops[1], spec.box, spec.absent, spec.prot");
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

TEST(Yaml, BoundsAliases) {
  std::string text = "a0: &a0 [" + std::string(1000, 'x') + "]\n";
  for (int i = 1; i < 40; ++i) text += fmt::format("a{0}: &a{0} [*a{1}, *a{1}]\n", i, i - 1);
  EXPECT_THAT(ErrorOf(ParseYaml(text)).message, HasSubstr("too large"));
  EXPECT_THAT(ErrorOf(ParseYaml("&a [*a]")).message, HasSubstr("too deeply"));
}

}  // namespace
}  // namespace claimant
