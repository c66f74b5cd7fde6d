// What a cloud knows about each kind of resource. A driver compares what exists with what is desired and names the next
// operation. It does no I/O, and is asked again after each operation, so it keeps no state.
//
// An error means that the claim cannot be served here, and names the field and the way out. Its kind picks the
// claim's reason: kInvalid and kNotFound give InvalidSpec, kAmbiguous gives Ambiguous, kConflict gives Conflict, kQuota
// gives QuotaExceeded, and any other gives CloudError. It is checked against a newly discovered topology before long.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "operator/cloud/operation.h"
#include "operator/model/desired.h"
#include "operator/model/machine.h"

namespace claimant::cloud {

// The part of a resource's life that needs no spec.
class Driver {
 public:
  virtual ~Driver() = default;

  // The next thing to do until the resource carries `mark`, which differs from its own in attributes only. For an
  // address of a pool it may also have another claim's identity, or be empty, which leaves the address unmarked.
  virtual Result<Next> UpdateMark(const Owned& resource, const Mark& mark) const = 0;
  // The next thing to do until the resource is gone. It is never Settled.
  virtual Result<Next> Delete(const Owned& resource) const = 0;
  // The next thing to do until the resource, which has just been read, carries the permit's mark. It is never Settled.
  // The resource keeps its address and its user's tags, and loses whatever another controller would still know it by.
  // The write that sets the mark comes last, or else Converge finishes the rest. This is not called to adopt a route
  // that gets a record; a route without one may be deleted or replaced.
  virtual Result<Next> Acquire(const Acquisition& resource) const = 0;
  // For a retained resource whose claim is about to go: the next thing to do until nothing useless of a former owner's
  // stays with it. Converge would have removed that.
  virtual Next Leave(const Owned& /*resource*/) const { return Settled{}; }
};

template <typename DesiredKind>
class DriverOf : public Driver {
 public:
  using Spec = DesiredKind;

  // The one write that brings the resource into being, with its mark. For a balancer this is also called, and the
  // operation dropped, before its floating IPs exist, so that none is allocated for a balancer that would be refused.
  virtual Result<Operation> Create(const Permit& permit, const Spec& desired) const = 0;
  // The next thing to do until the resource is as desired.
  virtual Result<Next> Converge(const Owned& resource, const Spec& desired) const = 0;
  // Like Acquire, for a resource that was made elsewhere. A driver overrides this if the spec decides which of the
  // resource's parts become the claim's.
  virtual Result<Next> Adopt(const Acquisition& resource, const Spec& /*desired*/) const { return Acquire(resource); }
};

class FloatingIps : public DriverOf<DesiredFloatingIp> {
 public:
  // The next thing to do until a floating IP, which may be borrowed, has this `attached_to`. Empty detaches it.
  virtual Result<Next> Attach(const Usable& ip, const std::string& attached_to) const = 0;
  // Like Converge, for a floating IP that stays its user's. A cloud that has options for addresses overrides this to
  // follow or refuse them, and never removes or replaces what the user has set.
  virtual Result<Next> ConvergeBorrowed(const Usable& ip, const Spec& desired) const {
    return Attach(ip, desired.attached_to.value_or(ip->as<FloatingIp>().attached_to));
  }
};

class Routes : public DriverOf<DesiredRoute> {
 public:
  // For an audit: for each router, network or route table of the project, the account's block fields that select it.
  virtual std::vector<StringMap> Parents() const = 0;
};

class LoadBalancers : public DriverOf<DesiredLoadBalancer> {
 public:
  // For a balancer whose spec is refused, which must go on working: the next thing to do until it has the desired
  // members, with its listeners, checks and source ranges left as they are. A new member gets the firewall openings
  // that the others have. None is added to a listener whose target port `desired` does not have too.
  virtual Result<Next> UpdateMembers(const Owned& balancer, const Spec& desired) const = 0;
  // The members that it has now, on any listener. While the cloud is still working on it there may seem to be none, and
  // Converge then only waits.
  virtual std::set<IpAddress> PresentMembers(const Owned& balancer) const = 0;
  // What a client would see change, or what would be removed unasked, if this unmarked balancer, which has just been
  // read, were adopted and converged. Each is a clause such as "its listener on port 443 ends TLS, and would become
  // plain TCP". Any one refuses the adoption. The controller compares the scope and the public addresses itself.
  virtual std::vector<std::string> AdoptionDifferences(const Resource& balancer, const Spec& desired) const = 0;
};

// The machines of the account's network.
class Instances {
 public:
  virtual ~Instances() = default;

  // A node's machine, by its provider ID if it has one of this cloud, and otherwise by address. The error is kNotFound
  // if it is not there, and kAmbiguous if two fit. This takes no longer for more machines.
  virtual Result<Machine> Locate(const NodeHints& node) const = 0;
  // The machines that have all these tags or labels. With none, all of them.
  virtual Result<std::vector<Machine>> Select(const StringMap& tags) const = 0;
};

}  // namespace claimant::cloud
