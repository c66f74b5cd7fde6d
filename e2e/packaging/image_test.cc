#include "e2e/packaging/installation.h"
#include "operator/base/file.h"

namespace claimant::packaging {
namespace {

using harness::Execute;
using harness::OutputOf;
using testing::HasSubstr;

// What the check says of the image after a shell command has damaged its files.
std::string VerdictAfter(const std::string& damage) {
  const http::TemporaryDirectory directory;
  const std::string copy = directory.path() + "/image";
  OutputOf({{"cp", "-a", Image(), copy}});
  OutputOf({{"env", "-C", copy + "/root", "sh", "-ec", damage}});
  const harness::Outcome outcome = Execute({{"helm/image/check.sh", copy}});
  EXPECT_NE(outcome.status, 0);
  return outcome.errors;
}

TEST(Image, HasTheChartsVersionRootsLicencesAndNoUserDatabase) {
  EXPECT_EQ(OutputOf({{"helm/image/enter.sh", Image() + "/root", "/claimant", "version"}}),
            "claimant " + AppVersion() + "\n");
  EXPECT_THAT(Must(ReadFile(Image() + "/root/etc/ssl/certs/ca-certificates.crt")), HasSubstr("BEGIN CERTIFICATE"));
  EXPECT_THAT(OutputOf({{"ls", Image() + "/root/licenses"}}),
              testing::AllOf(HasSubstr("claimant"), HasSubstr("libc6")));
  EXPECT_FALSE(ReadFile(Image() + "/root/etc/passwd"));
  // The kubelet can enforce runAsNonRoot only on a number.
  EXPECT_EQ(Yaml(Must(ReadFile(Image() + "/config.json")))["User"], "65532:65532");
}

TEST(Image, IsRefusedIfItsLibcIsNotTheBinarys) {
  // Like an older glibc, this one lacks a version that the binary asks for.
  EXPECT_THAT(VerdictAfter("sed -i s/GLIBC_2.34/GLIBC_2.00/g $(find . -name libc.so.6)"),
              testing::AllOf(HasSubstr("does not start from its own files"), HasSubstr("GLIBC_2.34")));
}

TEST(Image, IsRefusedIfOnlyItsOwnerCanStartIt) {
  // Without root, the stranger is this user under another number, and so the owner.
  EXPECT_THAT(VerdictAfter("[ $(id -u) = 0 ] && chmod 700 claimant || chmod 600 claimant"),
              HasSubstr("does not start"));
}

TEST(Image, IsRefusedIfItCannotResolveAName) {
  EXPECT_THAT(VerdictAfter("echo 'hosts: absent' >etc/nsswitch.conf"), HasSubstr("did not reach"));
}

TEST(Image, IsRefusedIfItIsTooLarge) {
  EXPECT_THAT(VerdictAfter("truncate -s 30M ballast"), HasSubstr("may be 30 MiB"));
}

TEST(Image, ARefusalLeavesNoImageNotEvenAnEarlierOne) {
  const http::TemporaryDirectory directory;
  const std::string archive = directory.Write("image.tar", "earlier");
  const harness::Outcome outcome = Execute({{"./dev", "image", "--binary", "/bin/false", "--output", archive}});

  EXPECT_NE(outcome.status, 0);
  EXPECT_THAT(outcome.errors, HasSubstr("the image is refused"));
  EXPECT_FALSE(ReadFile(archive));
}

}  // namespace
}  // namespace claimant::packaging
