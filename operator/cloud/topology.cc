#include "operator/cloud/topology.h"

namespace claimant::cloud {
namespace {

const FloatingIps* DriverFor(const Topology& topology, const DesiredFloatingIp& /*spec*/) {
  return topology.floating_ips();
}
const Routes* DriverFor(const Topology& topology, const DesiredRoute& /*spec*/) { return topology.routes(); }
const LoadBalancers* DriverFor(const Topology& topology, const DesiredLoadBalancer& /*spec*/) {
  return topology.load_balancers();
}

}  // namespace

const Driver* Topology::driver(Kind kind) const {
  return PerKind<const Driver*>{{floating_ips(), routes(), load_balancers()}}[kind];
}

Result<Operation> Topology::Create(const Permit& permit, const Desired& desired) const {
  TRY(capabilities().Require(FeatureOf(desired.kind())));
  return std::visit([&](const auto& spec) { return DriverFor(*this, spec)->Create(permit, spec); }, desired.body);
}

Result<Next> Topology::Converge(const Owned& resource, const Desired& desired) const {
  return std::visit([&](const auto& spec) { return DriverFor(*this, spec)->Converge(resource, spec); }, desired.body);
}

Result<Next> Topology::UpdateMark(const Owned& resource, const Mark& mark) const {
  if (resource.mark() == mark) return Settled{};
  return driver(resource->kind())->UpdateMark(resource, mark);
}

Result<Next> Topology::Delete(const Owned& resource) const { return driver(resource->kind())->Delete(resource); }

Result<Next> Topology::Acquire(const Acquisition& resource) const {
  return driver(resource->kind())->Acquire(resource);
}

Result<Next> Topology::Adopt(const Acquisition& resource, const Desired& desired) const {
  return std::visit([&](const auto& spec) { return DriverFor(*this, spec)->Adopt(resource, spec); }, desired.body);
}

}  // namespace claimant::cloud
