#include "operator/ownership/owner.h"

#include "operator/base/testing.h"

namespace claimant {
namespace {

constexpr std::string_view kCluster = "0b1f6c2e-7a44-4d0c-9e35-52a8d1c7f903";
constexpr std::string_view kOtherCluster = "ffffffff-7a44-4d0c-9e35-52a8d1c7f903";
const ClaimName kClaim{Kind::kFloatingIp, "default", "kube-api"};

Owner OwnerOf(std::string prefix, std::string_view cluster = kCluster) {
  return {std::move(prefix), Must(ClusterId::Parse(cluster)), "project"};
}

Resource Marked(std::string_view text, std::string project = "project") {
  return {.id = Must(ResourceId::Parse("id")), .project = std::move(project), .mark = Mark::FromText(text)};
}

std::string MarkOf(const Owner& owner, const ClaimName& claim = kClaim) {
  return owner.PermitFor(claim, false).mark().ToText();
}

TEST(Mark, AttributesKeepAnyText) {
  const StringMap odd{{"", "2:ab"}, {"1:a", ""}, {"b", std::string("\0:", 2) + std::string(300, '9')}};
  Attributes attributes(odd);
  EXPECT_EQ(attributes.All(), odd);
  EXPECT_EQ(attributes.Find("1:a"), "");
  EXPECT_EQ(attributes.Find("ab"), std::nullopt);
  attributes.Set("a", "new");
  EXPECT_NE(attributes, Attributes(odd));
  attributes.Set("a", std::nullopt);
  EXPECT_EQ(attributes, Attributes(odd));
}

// These marks are in users' clouds. If this test fails, the code is wrong.
TEST(Mark, Version1IsPinned) {
  const Permit permit = OwnerOf("prod").PermitFor(kClaim, true);
  EXPECT_EQ(permit.mark().ToText(),
            "cl1-prod-bmpwylt2irgqzhrvkkundr7zam-tbgxbdyhmlmptod6 claim=default.kube-api ns=g6uo5qoo origin=created "
            "retained=true");
  EXPECT_EQ(permit.Name(63), "prod-default-kube-api-5tr2jwzj");
  EXPECT_EQ(MarkOf(OwnerOf("prod"), {Kind::kRoute, "", "vpn"}),
            "cl1-prod-bmpwylt2irgqzhrvkkundr7zam-rrhlzq4otinbho6h claim=vpn origin=created");
  EXPECT_EQ(OwnerOf("prod").PermitFor({Kind::kLoadBalancer, "default", "kube-api"}, false).mark().identity,
            "cl1-prod-bmpwylt2irgqzhrvkkundr7zam-kra5tpyfacnt4xgj");
  EXPECT_EQ(ReadableClaimOf(permit.mark()), "default/kube-api");
  EXPECT_EQ(DescribeOwnerOf(permit.mark()), fmt::format("cluster {} (prefix \"prod\")", kCluster));
}

TEST(Mark, TheLongestNamesFitEveryCarrier) {
  const Owner owner = OwnerOf("a-very-long-prefix-x");
  const Permit first = owner.PermitFor({Kind::kLoadBalancer, std::string(63, 'n'), std::string(253, 'a')}, true);
  const Permit second = owner.PermitFor({Kind::kLoadBalancer, std::string(63, 'n'), std::string(252, 'a')}, true);
  EXPECT_EQ(first.mark().identity.size(), 68);
  EXPECT_EQ(Mark::FromText(first.mark().ToText()), first.mark());
  EXPECT_FALSE(first.mark().attributes.Find("claim"));
  EXPECT_EQ(first.Name(63).size(), 63);
  EXPECT_NE(first.Name(63), second.Name(63));
}

TEST(Mark, ANonceFitsADescriptionAndMakesRoomForFormerOwners) {
  const Owner owner = OwnerOf("a-very-long-prefix-x");
  const ClaimName claim{Kind::kFloatingIp, "n", std::string(61, 'a')};
  const Mark mark = owner.PermitFor(claim, true).WithNonce("1798761600").mark();
  EXPECT_EQ(NonceOf(Mark::FromText(mark.ToText()).value()), "1798761600");
  EXPECT_LE(mark.ToText().size(), 255);
  const Resource resource = Marked(mark.ToText());
  const Owner heir = OwnerOf("prod", kOtherCluster);
  EXPECT_EQ(NonceOf(heir.TakeOver(resource, owner.cluster(), claim).value().permit().mark()), "");
}

TEST(Mark, ANewNameDiffersForEachCreate) {
  const Permit permit = OwnerOf("prod").PermitFor({Kind::kFloatingIp, "default", "kube-api"}, false);
  EXPECT_EQ(permit.WithNonce("1").UnusedName(63), permit.Name(63));
  const Permit second = permit.WithNewName().WithNonce("2");
  EXPECT_EQ(second.Name(63), permit.Name(63));
  EXPECT_NE(second.UnusedName(63), permit.Name(63));
  EXPECT_NE(second.UnusedName(63), permit.WithNewName().WithNonce("3").UnusedName(63));
}

TEST(Mark, RewritingKeepsUnknownAttributes) {
  const Resource resource = Marked(MarkOf(OwnerOf("prod")) + " later=1 note");
  const Mark retained = OwnerOf("prod").Prove(resource).value().MarkRetained(true);
  EXPECT_THAT(retained.ToText(), testing::EndsWith("later=1 note ns=g6uo5qoo origin=created retained=true"));
}

TEST(Owner, OwnershipIsEqualityOfIdentityInOurProject) {
  const Owner owner = OwnerOf("prod");
  const std::string ours = MarkOf(owner);
  EXPECT_EQ(owner.OwnershipOf(Marked(ours)), Ownership::kOurs);
  EXPECT_EQ(owner.OwnershipOf(Marked(ours, "other project")), Ownership::kUnmarked);
  EXPECT_EQ(owner.OwnershipOf(Marked("copy of " + ours)), Ownership::kUnmarked);
  EXPECT_EQ(owner.OwnershipOf(Marked("CL1" + ours.substr(3))), Ownership::kUnmarked);
  EXPECT_EQ(owner.OwnershipOf(Marked("cl2" + ours.substr(3))), Ownership::kOursFromTheFuture);
  EXPECT_EQ(owner.OwnershipOf(Marked(MarkOf(OwnerOf("prod-2")))), Ownership::kOtherOwner);
  EXPECT_EQ(owner.OwnershipOf(Marked(MarkOf(OwnerOf("prod", kOtherCluster)))), Ownership::kSamePrefix);

  const Resource foreign = Marked(MarkOf(OwnerOf("prod", kOtherCluster)));
  EXPECT_FALSE(owner.Prove(foreign));
  static_assert(!std::is_constructible_v<Owned, const Resource&>);
}

TEST(Owner, BorrowsAndAdoptsOnlyWhatIsUnmarkedInOurProject) {
  const Owner owner = OwnerOf("prod");
  const Resource plain = Marked("made by hand");
  EXPECT_TRUE(owner.Borrow(plain));
  EXPECT_EQ(OriginOf(owner.Adopt(plain, kClaim, true).value().permit().mark()), Origin::kAdopted);
  for (const Resource& other : {Marked(MarkOf(OwnerOf("blue", kOtherCluster))), Marked("", "other project")}) {
    EXPECT_FALSE(owner.Borrow(other));
    EXPECT_FALSE(owner.Adopt(other, kClaim, true));
  }
}

// Pinned, like the rest of the format.
TEST(Mark, AHandoverNamesTheFormerOwnerAndKeepsTheRest) {
  const Owner green = OwnerOf("prod");
  const Owner blue = OwnerOf("blue", kOtherCluster);
  const Resource resource = Marked(MarkOf(blue) + " later=1");
  EXPECT_FALSE(green.TakeOver(resource, green.cluster(), kClaim));

  const Mark mark = green.TakeOver(resource, blue.cluster(), kClaim).value().permit().mark();
  EXPECT_EQ(mark.identity, green.PermitFor(kClaim, false).mark().identity);
  EXPECT_THAT(mark.ToText(), testing::HasSubstr(" claim=default.kube-api former=77777732 later=1 moves=1 ns="));
  EXPECT_THAT(mark.ToText(), testing::EndsWith(" origin=taken-over"));
  EXPECT_TRUE(WasOwnedBy(mark, blue.cluster()));
  EXPECT_FALSE(WasOwnedBy(mark, green.cluster()));
}

TEST(Owner, NamesThatJoinAlikeHaveDifferentKeys) {
  EXPECT_NE(ClaimKeyOf({Kind::kFloatingIp, "a-b", "c"}), ClaimKeyOf({Kind::kFloatingIp, "a", "b-c"}));
}

TEST(ClusterId, IsAUuid) {
  EXPECT_EQ(Must(ClusterId::Parse(kCluster)).ToString(), kCluster);
  for (const char* text : {"", "prod", "0b1f6c2e7a444d0c9e3552a8d1c7f903", "0b1f6c2e-7a44-4d0c-9e35-52a8d1c7f9zz"}) {
    EXPECT_FALSE(ClusterId::Parse(text)) << text;
  }
}

}  // namespace
}  // namespace claimant
