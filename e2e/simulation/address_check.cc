#include "e2e/simulation/address_check.h"

#include <algorithm>

namespace claimant::simulation {

// The machines' IPv6 subnet is the only range of unique local addresses.
constexpr std::string_view kPrivateIpv6 = "fd00:";

AddressCheck::AddressCheck(Environment& env, Cluster& cluster, const Project& project, const Checker& checker)
    : env_(env), cluster_(cluster), project_(project), checker_(checker) {
  cluster.api.Watch([this](const apiserver::Snapshot& object, bool /*gone*/) {
    if ((*object)["kind"] != "Service") return;
    const Service service(*object, project_);
    if (service.WantsBalancer()) return Note(service);
    if (records_.erase(service.key()) > 0) had_balancer_.insert(service.key());
  });
}

void AddressCheck::Note(const Service& service) {
  const std::string name = service.key().ToString();
  Record& record = records_.try_emplace(service.key(), Record{.internal = service.IsInternal()}).first->second;
  record.rescoped |= record.internal != service.IsInternal();
  const std::vector<std::string> before = std::exchange(record.published, service.Published());

  const std::string& note = service.Annotation("claimant.dev/former-address");
  if (!note.empty()) record.reported_lost.insert(note.substr(0, note.find(' ')));

  for (const std::string& address : record.published) {
    const bool is_private = project_.IsPrivate(address) || address.starts_with(kPrivateIpv6);
    std::string& known = record.addresses[{IpAddress::Parse(address)->family(), is_private}];
    const std::string former = std::exchange(known, address);
    if (former.empty() || former == address) continue;
    const std::string change = fmt::format("the address of {} has changed from {} to {}", name, former, address);
    if (!checker_.WasDestroyed(former)) return env_.Fail(Promise::kAddressesStay, change);
    env_.Trace("checker", "{}, which the cloud forced", change);
    ++env_.totals.addresses_replaced;
    // An address that was kept for the way back had no clients, and the cluster no longer knew it.
    // A Service that asks for another placement has asked for a new address.
    const bool placed = service.setting().value_or(Setting()).outcome == Setting::Outcome::kFollowedIfNew;
    if (std::ranges::count(record.last_published, former) > 0 && !placed) record.forced = change;
  }
  if (!record.published.empty()) record.last_published = record.published;
  if (!cluster_.operator_is_writing) return;
  for (const std::string& address : before) {
    if (std::ranges::count(record.published, address) > 0 || record.rescoped || checker_.WasDestroyed(address))
      continue;
    // It became a LoadBalancer again as an internal one, and had its earlier balancer until that edit could be
    // followed.
    if (had_balancer_.contains(service.key()) && service.IsInternal() && !project_.IsPrivate(address)) continue;
    env_.Fail(Promise::kAddressesStay, fmt::format("{} no longer publishes {}", name, address));
  }
}

std::optional<Violation> AddressCheck::Problem() const {
  for (const auto& [key, record] : records_) {
    if (cluster_.handed_back_refused.contains(key)) continue;
    // The administrator has deleted the balancer that its address was on the way to.
    const Service service(cluster_.api.Find(key), project_);
    const bool lost = service.Condition()["reason"] == "Lost" ||
                      ReadyCondition(BalancerClaimOf(cluster_, service))["reason"] == "Lost";
    if (service.HasFinalizer(kStockFinalizer) && lost && checker_.HasLostBalancer()) continue;
    for (const auto& [slot, address] : record.addresses) {
      if (checker_.HolderOf(address) != nullptr || checker_.WasDestroyed(address)) continue;
      return Violation{Promise::kAddressesStay, fmt::format("{} has lost its address {}", key.ToString(), address)};
    }
    for (const std::string& address : record.reported_lost) {
      if (checker_.WasDestroyed(address)) continue;
      return Violation{Promise::kAddressesStay,
                       fmt::format("{} falsely reports the loss of {}", key.ToString(), address)};
    }
    if (!record.forced.empty() && !cluster_.address_alerts.contains(key))
      return Violation{Promise::kAddressesStay, record.forced + " without an alert"};
  }
  return std::nullopt;
}

}  // namespace claimant::simulation
