#include "operator/providers/hetzner/balancer_parts.h"

#include <algorithm>
#include <set>

#include "operator/providers/hetzner/certificates.h"

namespace claimant::hetzner {
namespace {

constexpr std::string_view kLeftoverPrefix = "certificate-";

// The ID still fits after a takeover has changed the mark, and the mark after the balancer was made again.
bool WasCreatedFor(const Certificate& certificate, const Resource& balancer) {
  if (!certificate.mark || !balancer.mark) return false;
  return certificate.balancer == NumberOf(balancer) || certificate.mark->identity == balancer.mark->identity;
}

void JoinParts(Resource& balancer, const std::vector<Certificate>& certificates,
               const std::vector<PrimaryIp>& primary_ips) {
  auto& detail = std::any_cast<Detail&>(balancer.detail);
  const auto note = [&](std::string_view field, int64_t id, const std::string& name) {
    // A claim may give either.
    for (const std::string& text : {std::to_string(id), name})
      std::get<LoadBalancer>(balancer.body).uses.push_back({std::string(field), text});
  };
  for (const Certificate& certificate : certificates) {
    if (UserOf(detail, certificate) != nullptr) {
      detail.used_certificates.push_back(certificate);
      note(kCertificatesField, certificate.id, certificate.name);
    }
    if (WasCreatedFor(certificate, balancer)) {
      detail.own_certificates.push_back(certificate);
      balancer.revision += fmt::format(" certificate {}", certificate.id);
    }
  }
  for (auto& [family, own] : detail.public_addresses) {
    for (const PrimaryIp& ip : primary_ips) {
      if (!ip.range.Contains(own.address)) continue;
      own.primary_ip = ip;
      note(PrimaryIpOption(family), ip.id, ip.name);
    }
  }
}

Resource LeftoverOf(const Certificate& certificate) {
  return {.id = *ResourceId::Parse(fmt::format("{}{}", kLeftoverPrefix, certificate.id)),
          .name = certificate.name,
          .mark = certificate.mark,
          .body = LoadBalancer(),
          .detail = Detail{.own_certificates = {certificate}},
          .leftover = true};
}

}  // namespace

std::optional<int64_t> LeftoverCertificate(const ResourceId& id) {
  return id.text().starts_with(kLeftoverPrefix) ? ParseInt(id.text().substr(kLeftoverPrefix.size())) : std::nullopt;
}

// Certificates are listed afresh only for a balancer that has some, or that may be about to be adopted.
Status BalancerParts::Complete(Resource& balancer) const {
  if (!balancer.mark) cache_.InvalidateBalancerParts();
  auto certificates = TRY(cache_.certificates.Get(client_, clock_.Now()));
  const auto ends_tls = [](const Service& service) { return !service.http.certificates.empty(); };
  const auto is_own = [&](const Certificate& certificate) { return WasCreatedFor(certificate, balancer); };
  if (balancer.mark &&
      (std::ranges::any_of(DetailOf(balancer).services, ends_tls) || std::ranges::any_of(*certificates, is_own))) {
    cache_.certificates.Invalidate();
    certificates = TRY(cache_.certificates.Get(client_, clock_.Now()));
  }
  const auto primary_ips = TRY(cache_.primary_ips.Get(client_, clock_.Now()));
  JoinParts(balancer, *certificates, *primary_ips);
  return {};
}

Status BalancerParts::CompleteListing(std::vector<Resource>& balancers, const Owner& owner) const {
  const auto certificates = TRY(cache_.certificates.Get(client_, clock_.Now()));
  const auto primary_ips = TRY(cache_.primary_ips.Get(client_, clock_.Now()));
  std::set<int64_t> held;
  for (Resource& balancer : balancers) {
    JoinParts(balancer, *certificates, *primary_ips);
    for (const Certificate& certificate : DetailOf(balancer).own_certificates) held.insert(certificate.id);
  }
  for (const Certificate& certificate : *certificates) {
    if (held.contains(certificate.id) || owner.OwnershipOf(LeftoverOf(certificate)) != Ownership::kOurs) continue;
    if (std::optional<Resource> leftover = TRY(ReadLeftover(certificate.id))) balancers.push_back(*std::move(leftover));
  }
  return {};
}

// A listing may have missed the balancer, so the certificate is a leftover only if the cloud says that it has gone.
Result<std::optional<Resource>> BalancerParts::ReadLeftover(int64_t id) const {
  using Found = std::optional<Resource>;
  const Result<Json> reply = client_.Get({"certificates", std::to_string(id)});
  if (!reply && reply.error().kind != ErrorKind::kNotFound) return reply.error();
  if (!reply) {
    cache_.certificates.Invalidate();
    return Found();
  }
  const Certificate certificate = TRY(ParseCertificate((*reply)["certificate"]));
  if (!certificate.mark || certificate.balancer == 0) return Found();
  const Result<Json> balancer = client_.Get({"load_balancers", std::to_string(certificate.balancer)});
  if (balancer) return Found();
  if (balancer.error().kind != ErrorKind::kNotFound) return balancer.error();
  return Found(LeftoverOf(certificate));
}

}  // namespace claimant::hetzner
