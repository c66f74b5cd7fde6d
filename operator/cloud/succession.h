// Taking over what a cloud's stock controller made, and handing it back. Like the drivers, this does no I/O and keeps
// no state. The provider reads the stock marks; whether they are proof enough is decided once, for all clouds.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "operator/cloud/operation.h"
#include "operator/model/desired.h"

namespace claimant::cloud {

// A member of a stock balancer that still exists in the cloud.
struct LivingMember {
  std::string machine;      // Its Machine::attachment_point. It is empty if it is no machine of the account's network.
  std::string description;  // For messages: "192.0.2.7", or `server "worker-1"`.
};

// What a stock balancer holds for the Services in DesiredLoadBalancer::stock_services.
struct Estate {
  // The balancer stays the stock controller's, so a new one is built and the address moves to it.
  bool moves = false;
  // The stock controller would leave the balancer when the last Service goes.
  bool outlives_services = false;
  // Leaves out only the members that are known to be gone.
  std::vector<LivingMember> members;
  // The public address, where that is a floating IP.
  std::optional<ResourceId> floating_ip;
  // The stock controller would delete it with the Services, unless an annotation keeps it. It is then adopted, and
  // otherwise only borrowed.
  bool owns_floating_ip = false;
  // The private address that has to move. It is set only together with `moves`.
  std::optional<IpAddress> internal_address;
  // What the Services name and already use, beyond the balancer's own LoadBalancer::uses. It needs no allow.existing.
  std::vector<NamedResource> uses;
  // Clauses like those of LoadBalancers::AdoptionDifferences. Any one refuses the take-over. There must be one if the
  // stock marks show a further Service that would lose its listeners or its address.
  std::vector<std::string> obstacles;
};

// Whom a resource is handed back to.
struct StockOwner {
  // The stock controller's name for the cluster. If it is empty, the provider uses what it knows, or the default.
  std::string cluster;
  // For a balancer and its addresses: all of its Services, the oldest first.
  std::vector<StockService> services;
  // For a route: the Node whose pods it leads to.
  std::string node;
};

class Succession {
 public:
  virtual ~Succession() = default;

  // ---- Taking over

  // Whether this unmarked balancer, which may come from a listing, bears the stock controller's marks for this very
  // Service. It must hold until the balancer has our mark or, if the address moves, until Vacate is done.
  virtual bool IsMadeFor(const Resource& balancer, const StockService& service) const = 0;
  // For an unmarked balancer that has just been read and is made for each of `desired.stock_services`. `addresses` are
  // all the floating IPs of a fresh listing. It is asked again before every operation of TakeOver and Vacate, and the
  // floating IP may have our mark by then.
  virtual Result<Estate> Inspect(const Resource& balancer, const DesiredLoadBalancer& desired,
                                 std::span<const Resource* const> addresses) const = 0;
  // Unless the estate moves: like Driver::Acquire. Converge gets `stock_services` too, until it has first settled.
  virtual Result<Next> TakeOver(const Acquisition& /*balancer*/, const DesiredLoadBalancer& /*desired*/) const {
    return Invalid("this cloud's stock load balancers cannot be taken over in place.");
  }
  // If the estate moves: the next thing to do until the stock balancer is no longer made for any of the Services. It is
  // called once Converge, with `awaits_address`, has settled and found nothing that keeps traffic out. It is never
  // Settled, and leaves no mark on the stock balancer.
  virtual Result<Next> Vacate(const Acquisition& /*stock*/, const Owned& /*successor*/,
                              const DesiredLoadBalancer& /*desired*/) const {
    return Invalid("an address cannot move between this cloud's load balancers.");
  }

  // ---- Handing back

  // Whether a balancer goes on carrying traffic when it is handed back, as opposed to being deleted.
  virtual bool HandsBackInPlace() const { return true; }
  // Completes `owner` with what a balancer, ours or handed back, shows of its time with the stock controller.
  virtual StockOwner Recall(const Resource& /*balancer*/, StockOwner owner) const { return owner; }
  // Asked of every balancer and route before anything is written. `addresses` are the floating IPs that serve a
  // balancer, ours or borrowed. The error says why the stock controller could not go on with the same addresses. The
  // value has the annotations that each of the Services must be given first.
  virtual Result<StringMap> PrepareHandBack(const Owned& resource, std::span<const Resource* const> addresses,
                                            const StockOwner& owner) const = 0;
  // For a resource of any kind, which has just been read: the next thing to do until it has the stock names and tags,
  // and has lost our mark or is gone. That write comes last, so this is never Settled. A balancer is handed back before
  // its floating IPs.
  virtual Result<Next> HandBack(const Owned& resource, const StockOwner& owner) const = 0;
  // For a floating IP that has just lost our mark: the next thing to do until that write has taken full effect.
  virtual Next FinishHandBack(const Usable& /*ip*/) const { return Settled{}; }
};

}  // namespace claimant::cloud
