// An account's scope, networks and machines as they were discovered at one moment, with the drivers that plan against
// them. It is immutable and does no I/O.
#pragma once

#include "operator/cloud/drivers.h"
#include "operator/model/capabilities.h"

namespace claimant::cloud {

class Succession;

class Topology {
 public:
  Topology() = default;
  // Its drivers point into it.
  Topology(const Topology&) = delete;
  virtual ~Topology() = default;

  virtual const Scope& scope() const = 0;
  // Those of the settings, less what the live cloud turned out to lack.
  virtual const Capabilities& capabilities() const = 0;

  // A cloud offers what it implements, and nothing by default. The rest are null, and so no resource of their kind is
  // ever listed or held.
  virtual const FloatingIps* floating_ips() const { return nullptr; }
  virtual const Routes* routes() const { return nullptr; }
  virtual const LoadBalancers* load_balancers() const { return nullptr; }
  virtual const Instances* instances() const { return nullptr; }
  virtual const Succession* succession() const { return nullptr; }

  // For code that knows no kind. Each calls the driver of the spec's or the resource's kind.
  const Driver* driver(Kind kind) const;
  Result<Operation> Create(const Permit& permit, const Desired& desired) const;
  Result<Next> Converge(const Owned& resource, const Desired& desired) const;
  Result<Next> UpdateMark(const Owned& resource, const Mark& mark) const;
  Result<Next> Delete(const Owned& resource) const;
  Result<Next> Acquire(const Acquisition& resource) const;
  Result<Next> Adopt(const Acquisition& resource, const Desired& desired) const;
};

}  // namespace claimant::cloud
