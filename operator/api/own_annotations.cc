#include <algorithm>

#include "operator/api/annotations.h"

namespace claimant::api {
namespace {

using cloud::Action;
using cloud::Annotation;

// A mistyped port must not leave a listener without its TLS or its PROXY header.
void RequireTcpPort(const Annotation& a) {
  const auto is_named = [&](const cloud::ServicePort& each) {
    return each.port == a.port() && each.protocol == Protocol::kTcp;
  };
  if (!a.port() || a.from_account() || std::ranges::any_of(a.intent().ports, is_named)) return;
  a.Fail(fmt::format("the Service has no TCP port {}. Name the `port` of one in spec.ports.", *a.port()));
}

void ProxyProtocol(const Annotation& a) {
  RequireTcpPort(a);
  const std::optional<size_t> word = a.OneOf({"false", "true", "v1", "v2"});
  a.Proxy(word == 3 ? cloud::ProxyHeader::kV2 : word > 0 ? cloud::ProxyHeader::kV1 : cloud::ProxyHeader::kNone);
}

void ListenerProtocol(const Annotation& a) {
  RequireTcpPort(a);
  a.Terminate(static_cast<ApplicationProtocol>(a.OneOf({"TCP", "HTTP", "HTTPS"}).value_or(0)));
}

void Certificates(const Annotation& a) {
  RequireTcpPort(a);
  a.Certificates();
  a.Terminate(ApplicationProtocol::kHttps);
}

// For what makes sense for one Service only, or is that Service's own decision.
Action NoDefault(void (*take)(const Annotation&)) {
  return [take](const Annotation& a) {
    a.from_account() ? a.Fail("cannot be a default. Put it on the Service that needs it.") : take(a);
  };
}

// It picks the account, the claim or the mode, so it has been read before the translation starts.
void ReadByController(const Annotation& /*a*/) {}

void ConfirmScope(const Annotation& a) {
  a.Only("Internal");
  a.intent().confirms_internal = EqualsIgnoreCase(a.value(), "Internal");
}

void ExistingId(const Annotation& a) {
  a.Sets("spec.existing");
  a.intent().existing_id = a.value();
}

void FloatingIpClaims(const Annotation& a) {
  a.Sets("spec.floatingIPClaimNames");
  a.intent().floating_ip_claims = a.List();
}

void Pool(const Annotation& a) {
  a.Sets("spec.poolName");
  a.intent().pool = a.value();
}

void IpMode(const Annotation& a) { a.intent().publish.proxy_mode = a.OneOf({"Proxy", "VIP"}) == 0; }

// A misspelt policy retains.
void ReclaimPolicy(const Annotation& a) { a.intent().retain = a.OneOf({"Delete", "Retain"}) != 0; }

std::vector<cloud::AnnotationRule> ClaimantRules() {
  return {
      {"account", NoDefault(ReadByController).EvenOnNode(), "The CloudAccount to use. Unset means `default`."},
      {"addresses", NoDefault(ReadByController).EvenOnNode(),
       "Claimant writes it: the Service's addresses, by which it notices a change after a restore."},
      {"certificates", Certificates, "Ends TLS on every TCP port with these certificates of the cloud, with commas."},
      {"confirm-address", NoDefault([](const Annotation& a) { a.intent().confirmed_address = a.value(); }).EvenOnNode(),
       "Lets a working Service move to the address that another annotation names. The value is that name or address."},
      {"confirm-scope", NoDefault(ConfirmScope),
       "`Internal` lets a public Service become internal once its account allows nothing else."},
      {"existing-id", NoDefault(ExistingId), "Adopts the balancer with this ID."},
      {"floating-ip-claims", NoDefault(FloatingIpClaims).EvenOnNode(),
       "The FloatingIPClaims of the namespace whose addresses it serves, with commas."},
      {"former-address", NoDefault(ReadByController).EvenOnNode(),
       "Claimant writes it: the last address that was deleted in the cloud, and when."},
      {"ip-mode", IpMode, "The `ipMode` to publish: `VIP` or `Proxy`."},
      {"load-balancer-claim", NoDefault(ReadByController).EvenOnNode(),
       "Claimant writes it: the claim that serves the Service. Keep it in backups."},
      {"manage-security-group", Action([](const Annotation& a) { a.ManageSecurityGroup(a.Flag()); }).EvenOnNode(),
       "Whether to open the nodes' firewall for the balancer."},
      {"mode", Action(ReadByController).EvenOnNode(),
       "`FloatingIP` serves it with a floating IP on a node and no balancer; or `LoadBalancer`. It cannot be changed."},
      {"node-selector", Action(&Annotation::NodeSelector).EvenOnNode(),
       "A label selector for the Nodes that are members."},
      {"pool", NoDefault(Pool).EvenOnNode(), "The FloatingIPPool that its address comes from."},
      {"port-N-certificates", Certificates, "As `certificates`, for port N."},
      {"port-N-protocol", ListenerProtocol, "As `protocol`, for port N."},
      {"port-N-proxy-protocol", ProxyProtocol, "As `proxy-protocol`, for port N."},
      {"protocol", ListenerProtocol,
       "What the balancer speaks to clients on every TCP port: `TCP` passes bytes through, `HTTP` or `HTTPS`."},
      {"proxy-protocol", ProxyProtocol, "Sends the PROXY header on every TCP port: `true` or `v1`, `v2`, or `false`."},
      {"reclaim-policy", Action(ReclaimPolicy).EvenOnNode(),
       "`Retain` leaves the balancer in the cloud when the Service goes; or `Delete`."},
      {"scope", Action([](const Annotation& a) { a.Internal(a.OneOf({"Internal", "External"}) == 0); }).EvenOnNode(),
       "`Internal` or `External`."},
      {"share", NoDefault(ReadByController).EvenOnNode(),
       "Services of one namespace with the same value share a balancer and its address. Their ports must differ."},
      {"taken-over", NoDefault(ReadByController).EvenOnNode(),
       "Claimant writes it on a Service that it took over from the stock controller, whose defaults then stay."},
  };
}

}  // namespace

const std::vector<cloud::AnnotationGroup>& OwnAnnotations() {
  static const std::vector<cloud::AnnotationGroup> groups{
      {"claimant.dev/", ClaimantRules()},
      {"service.beta.kubernetes.io/load-balancer-",
       {{"source-ranges", Action(&Annotation::SourceRanges).EvenOnNode(),
         "As `spec.loadBalancerSourceRanges`, with commas."}}}};
  return groups;
}

std::string AccountOf(const StringMap& annotations) {
  const std::string account(Trim(Lookup(annotations, kAccountAnnotation)));
  return account.empty() ? "default" : account;
}

}  // namespace claimant::api
