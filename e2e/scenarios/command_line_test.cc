// The program as a script sees it: 0 is fine, 1 means findings, and 2 that it could not run.
#include "e2e/harness/process.h"
#include "operator/base/testing.h"

namespace claimant::harness {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

Outcome Claimant(Words arguments, std::string input = "") {
  arguments.insert(arguments.begin(), BuiltProgram("claimant"));
  return Execute({arguments, {{"KUBERNETES_SERVICE_HOST", ""}, {"KUBECONFIG", "absent.default"}}, std::move(input)});
}

TEST(Check, TheExampleIsFine) {
  const Outcome outcome = Claimant({"check", "-f", "examples/claims.yaml"});
  EXPECT_EQ(outcome.status, 0) << outcome.output << outcome.errors;
  EXPECT_THAT(outcome.output, HasSubstr("4 objects checked: 0 errors"));
}

TEST(Check, TheExamplesRouteIsAFindingWithCredentialsThatNameNoRouter) {
  const Outcome outcome =
      Claimant({"check", "-f", "examples/claims.yaml", "--credentials", "examples/network-only.cloud.conf"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.output, AllOf(HasSubstr("RouteClaim vpn: spec.destination"), HasSubstr("router-id"),
                                    HasSubstr("1 error,"), Not(HasSubstr("not#a;real"))));
}

TEST(Check, ReportsEveryFaultOfStandardInputAndOfFilesTogether) {
  const Outcome outcome = Claimant({"check", "-f", "examples/claims.yaml", "-f", "-"}, R"(
apiVersion: claimant.dev/v1alpha1
kind: RouteClaim
metadata: {name: rival}
spec: {destination: 10.80.0.0/16, nextHop: {address: 192.0.2.51}}
---
apiVersion: claimant.dev/v1alpha1
kind: LoadBalancerClaim
metadata: {name: typos}
spec: {listeners: [{port: 80800}], members: {addresses: [192.0.2.256]}}
)");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.output, AllOf(HasSubstr("RouteClaim vpn already claims 10.80.0.0/16"),
                                    HasSubstr("spec.listeners[0].port"), HasSubstr("spec.members.addresses[0]")));
}

TEST(Claimant, SaysWhyItCouldNotRun) {
  const struct {
    Words arguments;
    std::string input;
    std::string named;
  } cases[] = {
      {{"check"}, "", "--filename"},
      {{"check", "-f", "absent.yaml"}, "", "absent.yaml"},
      {{"check", "-f", "examples/claims.yaml", "--credentials", "absent.conf"}, "", "absent.conf"},
      {{"check", "-f", "-"}, "kind: [unclosed\n", "line"},
      {{"check", "-f", "-"}, "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: other}\n", "no object of claimant.dev"},
      {{"audit"}, "", "--credentials"},
      {{"audit", "--credentials", ""}, "", "--credentials: is empty"},
      {{"audit", "--credentials", "/dev/stdin"}, "some notes\n", "no provider can use"},
      {{"audit", "--credentials", "examples/claims.yaml"}, "", "no Secret \"cloud\""},
      {{"audit", "--credentials", "/dev/stdin", "--provider", "aws"}, "", "--provider"},
      {{"audit", "--credentials", "/dev/stdin", "--set", "region"}, "", "--set"},
      {{"plan"}, "", "absent.default"},
      {{"plan", "-f", "-"}, "", "no manifest"},
      {{"cleanup", "--credentials", "absent.conf"}, "", "--cluster ID"},
      {{"cleanup", "--credentials", "absent.conf", "--cluster", "prod"}, "", "not a cluster ID"},
      {{"cleanup", "--credentials", "absent.conf", "--orphans"}, "", "kubeconfig"},
      {{"cleanup", "--credentials", "absent.conf", "--orphans", "--claim", ""}, "", "--claim: is empty"},
      {{"run"}, "", "kubeconfig"},
      {{"run", "--kubeconfig", "absent.kubeconfig"}, "", "absent.kubeconfig"},
      {{"run", "--leader-elect-retry-period=soon"}, "", "--leader-elect-retry-period"},
  };
  for (const auto& [arguments, input, named] : cases) {
    SCOPED_TRACE(Join(arguments, " "));
    const Outcome outcome = Claimant(arguments, input);
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.errors, HasSubstr(named));
  }
}

}  // namespace
}  // namespace claimant::harness
