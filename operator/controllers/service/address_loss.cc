#include "operator/controllers/service/address_loss.h"

#include <algorithm>

namespace claimant::sources {
namespace {

const api::FormerAddress* LaterOf(const api::FormerAddress* one, const Box<api::FormerAddress>& other) {
  return other && (one == nullptr || one->until < other->until) ? &*other : one;
}

// The start of kAddressesAnnotation. It differs once the Service has asked for another address, or another scope.
std::string OriginOfAddresses(const api::Claim& balancer) {
  const std::vector<std::string>& named = balancer.floating_ip_claims;
  return fmt::format("{}/{}{}=", balancer.name.ns, named.empty() ? balancer.name.name : Join(named, ","),
                     balancer.status.IsInternal() ? "/internal" : "");
}

std::vector<std::string> NotedAddresses(const Service& service) {
  const std::string note = Lookup(service.annotations, kAddressesAnnotation);
  return Split(note.substr(note.find('=') + 1), ',');
}

std::vector<std::string> PublishedAddresses(const Service& service) {
  std::vector<std::string> addresses;
  for (const Json& entry : service.Ingress().Items()) addresses.push_back(entry["ip"].Text());
  return addresses;
}

// Those that the Service had for what it still asks.
std::vector<std::string> ExpectedAddresses(const Service& service, const api::Claim& balancer) {
  const std::string note = Lookup(service.annotations, kAddressesAnnotation);
  if (note.starts_with(OriginOfAddresses(balancer))) return NotedAddresses(service);
  // The stock controller leaves no note. Of what it published, only a floating IP can be replaced in a take-over.
  if (!note.empty() || !service.LooksServedByStock() || balancer.status.IsInternal()) return {};
  std::vector<std::string> published = PublishedAddresses(service);
  std::erase(published, balancer.status.internal_address);
  return published;
}

// What the balancer lost before the Service had it is no loss to the Service.
bool IsNewLoss(const Service& service, const api::FormerAddress& loss) {
  if (service.former_address && loss.until < service.former_address->until) return false;
  return std::ranges::count(NotedAddresses(service), loss.address) > 0 ||
         std::ranges::count(PublishedAddresses(service), loss.address) > 0;
}

// An address of another family comes because the Service asked for it.
bool CanReplace(const std::string& successor, const std::string& address) {
  const auto next = IpAddress::Parse(successor);
  const auto last = IpAddress::Parse(address);
  return next && last && next->family() == last->family();
}

std::optional<std::string> FirstReplaced(const std::vector<std::string>& before, const std::vector<std::string>& now) {
  for (const std::string& address : before) {
    const auto replaces = [&](const std::string& successor) {
      return std::ranges::count(before, successor) == 0 && CanReplace(successor, address);
    };
    if (std::ranges::count(now, address) == 0 && std::ranges::any_of(now, replaces)) return address;
  }
  return std::nullopt;
}

}  // namespace

const api::FormerAddress* FormerAddressOf(const View& view, const api::Claim& balancer) {
  const api::FormerAddress* last = LaterOf(nullptr, balancer.status.former_address);
  for (const ClaimName& name : balancer.AddressClaims()) {
    if (const api::Claim* claim = view.cluster().FindClaim(name)) last = LaterOf(last, claim->status.former_address);
  }
  return last;
}

StringMap AddressNotes(const View& view, const Service& service, const api::Claim& balancer, WallTime now) {
  StringMap notes;
  const auto note_loss = [&](const std::string& address, WallTime until) {
    notes[std::string(kFormerAddressAnnotation)] = address + " " + FormatTime(until);
  };
  const api::FormerAddress* seen = FormerAddressOf(view, balancer);
  if (seen != nullptr && IsNewLoss(service, *seen)) note_loss(seen->address, seen->until);
  if (!IsBuiltToSpec(balancer)) return notes;

  const api::ClaimStatus& status = balancer.status;
  notes.emplace(kAddressesAnnotation, OriginOfAddresses(balancer) + Join(status.addresses, ","));
  if (const auto lost = FirstReplaced(ExpectedAddresses(service, balancer), status.addresses)) note_loss(*lost, now);
  return notes;
}

}  // namespace claimant::sources
