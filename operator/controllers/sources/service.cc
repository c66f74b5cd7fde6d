#include "operator/controllers/sources/service.h"

#include <algorithm>
#include <tuple>

#include "operator/api/annotations.h"
#include "operator/api/generated.h"

namespace claimant::sources {
namespace {

// A DNS label, ".share" and a number fit.
constexpr size_t kLongestStem = 80;

Box<api::FormerAddress> ParseFormerAddress(std::string_view note) {
  const std::vector<std::string> words = Split(note, ' ');
  const std::optional<WallTime> until = words.size() == 2 ? ParseTime(words[1]) : std::nullopt;
  if (!until || !IpAddress::Parse(words[0])) return {};
  return api::FormerAddress{words[0], *until};
}

}  // namespace

std::optional<Service> Service::Parse(const Json& object) {
  const Json& metadata = object["metadata"];
  Service service{.ns = metadata["namespace"].Text(),
                  .name = metadata["name"].Text(),
                  .meta = api::Metadata::Parse(object),
                  .spec = object["spec"],
                  .status = object["status"]};
  const bool left_by_stock = service.HasFinalizer(kStockFinalizer) && !service.spec.Has("loadBalancerClass");
  if (!service.WantsBalancer() && !service.HasFinalizer() && !left_by_stock) return std::nullopt;
  for (const auto& [key, value] : metadata["annotations"].Members()) {
    // This annotation is a copy of the whole object.
    if (key != "kubectl.kubernetes.io/last-applied-configuration") service.annotations[key] = value.Text();
  }
  service.share = Trim(Lookup(service.annotations, kShareAnnotation));
  const std::string note = Lookup(service.annotations, kBalancerAnnotation);
  const std::string stem = api::StemOf(note.substr(note.find('=') + 1));
  const ClaimName noted = api::BalancerOfService(service.ns, stem);
  if (note == service.NoteFor(noted) && api::IsDnsSubdomain(stem) && stem.size() <= kLongestStem) {
    service.noted_balancer = noted;
    // A copy of the manifest under another name has lost nothing.
    service.former_address = ParseFormerAddress(Lookup(service.annotations, kFormerAddressAnnotation));
  }
  return service;
}

bool Service::OlderThan(const Service& other) const {
  return std::tie(meta.created, name) < std::tie(other.meta.created, other.name);
}

bool Service::HasOurClass() const {
  return spec["type"].Text() == "LoadBalancer" && spec["loadBalancerClass"].Text() == kLoadBalancerClass;
}

bool Service::HasNoClass() const { return spec["type"].Text() == "LoadBalancer" && !spec.Has("loadBalancerClass"); }

bool Service::LooksServedByStock() const {
  if (!HasNoClass() || HasFinalizer() || (meta.deleted && IsNotedAsTakenOver())) return false;
  return HasFinalizer(kStockFinalizer) || HasAddress();
}

bool Service::IsNotedAsTakenOver() const {
  const auto note = annotations.find(api::kTakenOverAnnotation);
  return note != annotations.end() && note->second == meta.uid;
}

std::optional<api::ClusterCache::ClasslessService> Service::AsClassless() const {
  if (!HasNoClass()) return std::nullopt;
  if (!LooksServedByStock()) return api::ClusterCache::ClasslessService();
  const Json metadata =
      Json::Object({{"namespace", ns}, {"name", name}, {"uid", meta.uid}, {"annotations", annotations}});
  StockService stock = StockService::Parse(Json::Object({{"metadata", metadata}, {"spec", spec}, {"status", status}}));
  stock.pending = !HasAddress() && !meta.deleted;
  return api::ClusterCache::ClasslessService{std::move(stock)};
}

bool Service::HasFinalizer(std::string_view finalizer) const {
  return std::ranges::find(meta.finalizers, finalizer) != meta.finalizers.end();
}

const Json& Service::Condition(std::string_view type) const {
  const auto conditions = status["conditions"].Items();
  const auto found = std::ranges::find_if(conditions, [&](const Json& each) { return each["type"].Text() == type; });
  return status["conditions"][static_cast<size_t>(found - conditions.begin())];
}

}  // namespace claimant::sources
