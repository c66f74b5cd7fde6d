// What the tests of the chart, the bundle and the alerts share: the image, and a cluster to install it in.
#pragma once

#include "e2e/packaging/node.h"
#include "operator/base/testing.h"
#include "testing/harness/openstack.h"
#include "testing/harness/wait.h"
#include "testing/sandbox/server.h"

namespace claimant::packaging {

using harness::Words;

inline const std::string kChart = "helm/claimant";
inline const std::string kCloudControllerValues = kChart + "/values-cloud-controller.yaml";

// The Service that Installation::ServeAService applies.
inline constexpr std::string_view kServicePath = "/api/v1/namespaces/default/services/web";

// The unpacked image under test: the archive that CLAIMANT_IMAGE names, else one made of the built binary.
const std::string& Image();
// The image that CLAIMANT_PREVIOUS_IMAGE names, or else the same as Image().
const std::string& PreviousImage();
// The version in Chart.yaml, which is the tag of Image(). PreviousImage() has the tag "previous".
std::string AppVersion();

// What `helm template` gives with these values, which are YAML.
std::vector<Json> Render(std::string values = "{}", const Words& flags = {}, const std::string& chart = kChart);
// Null if there is none.
Json Find(const std::vector<Json>& objects, std::string_view kind, std::string_view name = "claimant");
// "VERB RESOURCE" for what a role's rules allow on Nodes beyond reading them, and on pods beyond a listing.
Words RightsOverNodesAndPods(const Json& rules);
// The YAML blocks of a page of the manual, as one stream of documents.
std::string YamlBlocksOf(const std::string& page);

// A fresh control plane whose operator namespace enforces the restricted Pod Security level, a node, and a simulated
// OpenStack whose credentials are in the Secret "cloud".
class Installation : public testing::Test {
 protected:
  // A bare cluster has neither the namespace nor the Secret, and is slow to serve a new kind.
  explicit Installation(bool bare = false);

  // The node runs meanwhile. `values` are YAML.
  harness::Outcome TryHelm(Words arguments, std::string values = "");
  void Helm(Words arguments, std::string values = "");
  // Waits until exactly two pods are there, both ready, and one of them leads.
  Node::Pod& AwaitLeader();

  // Applies examples/claims.yaml, waits until all is ready, and checks that the webhook is being asked.
  void RunTheExample();
  // A member of the simulated OpenStack's project.
  harness::OpenStackSession OpenStackMember() const;
  // Gives it the machine that ServeAService registers by default.
  void AddOpenStackMachine() const;
  // Registers a Node, applies a Service of our class, and returns the address that it gets once its balancer is ready.
  std::string ServeAService(std::string_view node_address = "192.0.2.11");
  // The accounts and all claims.
  std::vector<Json> OurObjects();
  // Waits until the account and every claim are ready.
  void AwaitReady();
  // Each claim's name, UID and cloud ID.
  std::vector<std::string> Claims();
  // Returns once the leader has read the whole cloud twice more. It makes the account's syncInterval short.
  void AwaitResyncs();

  std::vector<std::string> CloudWrites();
  std::vector<harness::AuditEvent> DeniedRequests();
  // The sum of a metric's series, or -1.
  static double Metric(const Node::Pod& pod, std::string_view name);
  // What the pod's webhook shows a new connection. Throws unless the API server's caBundle vouches for it.
  std::string ServedCertificate(const Node::Pod& pod);

  std::string helm_ = "helm";
  const std::unique_ptr<harness::ControlPlane> owned_plane_;
  harness::ControlPlane& plane_ = *owned_plane_;
  http::TemporaryDirectory directory_;
  std::unique_ptr<sandbox::SandboxServer> cloud_ = Must(sandbox::SandboxServer::Start({.cloud = "openstack"}));
  Node node_;
};

}  // namespace claimant::packaging
