#include "operator/providers/hetzner/certificates.h"

#include <algorithm>

#include "operator/base/digest.h"
#include "operator/providers/hetzner/labels.h"

namespace claimant::hetzner {
namespace {

std::set<std::string> DomainsOf(const BalancerOptions& options) {
  std::set<std::string> domains;
  for (const std::string& domain : options.certificate_domains) domains.insert(ToLower(domain));
  return domains;
}

bool IsOwn(const Detail& balancer, const Certificate& certificate) {
  return std::ranges::count(balancer.own_certificates, certificate.id, &Certificate::id) > 0;
}

StringMap CertificateLabels(const Mark& mark, int64_t balancer) {
  StringMap labels = LabelsOf(mark);
  labels[std::string(kBalancerLabel)] = std::to_string(balancer);
  return labels;
}

// A write that must find the certificate still marked as it is now.
Request OnCertificate(const Certificate& certificate, std::string_view verb, std::string method, Json body) {
  return {.summary = fmt::format("{} certificate {}", verb, Quote(certificate.name)),
          .method = std::move(method),
          .path = {"certificates", std::to_string(certificate.id)},
          .body = std::move(body),
          .precondition = IdentityOf(certificate.mark),
          .on_certificate = true};
}

Request DeleteCertificate(const Certificate& certificate) {
  Request request = OnCertificate(certificate, "delete", "DELETE", {});
  request.reread = true;
  request.purpose = Deletion{};
  return request;
}

// The name follows from the balancer and the domains, so the cloud refuses an order that is repeated.
Request OrderCertificate(const Owned& balancer, const BalancerOptions& options) {
  const std::set<std::string> sorted = DomainsOf(options);
  const std::vector<std::string> domains(sorted.begin(), sorted.end());
  const std::string name = fmt::format("claimant-{}-{}", balancer->id.text(), ShortHash(Join(domains), 8));
  return {.summary = "order a certificate for " + Printable(Join(domains)),
          .path = {"certificates"},
          .body = Json::Object({{"type", "managed"},
                                {"name", name},
                                {"domain_names", domains},
                                {"labels", CertificateLabels(balancer.mark(), NumberOf(*balancer))}}),
          .purpose = CertificateOrder{},
          .on_certificate = true};
}

}  // namespace

const Service* UserOf(const Detail& balancer, const Certificate& certificate) {
  const auto uses = [&](const Service& service) { return service.http.certificates.contains(certificate.id); };
  const auto found = std::ranges::find_if(balancer.services, uses);
  return found == balancer.services.end() ? nullptr : &*found;
}

Result<int64_t> NamedCertificate(const Project& project, const Detail& balancer, const std::string& name) {
  Result<Certificate> found = Pick(balancer.used_certificates, name, "certificate");
  if (!found) found = Pick(project.certificates, name, "certificate");
  if (found && !found->mark) return found->id;
  project.relist();
  if (found)
    return Invalid(
        fmt::format("certificate {} is managed for one balancer, and is deleted with it. Name another.", Quote(name)));
  // The other certificates' names may be other tenants' business.
  if (found.error().kind == ErrorKind::kAmbiguous) return found.error();
  return NotFound(fmt::format("there is no certificate {}. Compare it with: hcloud certificate list", Quote(name)));
}

const Certificate* ManagedCertificate(const Detail& balancer, const BalancerOptions& options) {
  if (options.certificate_domains.empty()) return nullptr;
  const std::set<std::string> domains = DomainsOf(options);
  for (const Certificate& own : balancer.own_certificates) {
    if (own.domains == domains) return &own;
  }
  for (const Certificate& used : balancer.used_certificates) {
    if (used.managed && !used.mark && used.domains == domains && used.issuance == Certificate::Issuance::kIssued)
      return &used;
  }
  return nullptr;
}

Status CheckCertificateName(const Project& project, const Detail& balancer, const BalancerOptions& options) {
  const auto holder = std::ranges::find(project.certificates, options.certificate_name, &Certificate::name);
  // A marked one may be our own, or have been; if it is another's, the cloud refuses the rename.
  if (holder == project.certificates.end() || holder->mark) return {};
  const Certificate* present = ManagedCertificate(balancer, options);
  if (present != nullptr && present->name == holder->name) return {};
  project.relist();
  return Error{ErrorKind::kConflict,
               fmt::format("{}: another certificate has this name. Choose another name, or rename that one.",
                           OptionField("managedCertificateName"))};
}

std::optional<Request> NextCertificateChange(const Owned& balancer, const BalancerOptions& options) {
  const Detail& detail = DetailOf(*balancer);
  const Certificate* wanted = ManagedCertificate(detail, options);
  for (const Certificate& own : detail.own_certificates) {
    if (own.mark->identity != balancer.mark().identity || own.balancer != NumberOf(*balancer)) {
      return RelabelCertificate(own, balancer.mark(), NumberOf(*balancer));
    }
    if (&own != wanted && UserOf(detail, own) == nullptr) return DeleteCertificate(own);
  }
  if (options.certificate_domains.empty()) return std::nullopt;
  if (wanted == nullptr) return OrderCertificate(balancer, options);
  if (wanted->issuance != Certificate::Issuance::kFailed) return std::nullopt;
  // This action is waited for, so that its error reaches the claim and the next attempt backs off.
  return Request{.summary = "order certificate " + Quote(wanted->name) + " again",
                 .path = {"certificates", std::to_string(wanted->id), "actions", "retry"},
                 .on_certificate = true};
}

std::optional<Request> RenameCertificate(const Detail& balancer, const BalancerOptions& options) {
  const Certificate* certificate = ManagedCertificate(balancer, options);
  const std::string& name = options.certificate_name;
  if (certificate == nullptr || !IsOwn(balancer, *certificate) || name.empty() || certificate->name == name)
    return std::nullopt;
  Request request = OnCertificate(*certificate, "rename", "PUT", Json::Object({{"name", name}}));
  request.purpose = Renaming{name};
  return request;
}

std::optional<Request> NextCertificateRemoval(const Resource& balancer) {
  const Detail& detail = DetailOf(balancer);
  if (detail.own_certificates.empty()) return std::nullopt;
  const Certificate& certificate = detail.own_certificates.front();
  if (const Service* user = UserOf(detail, certificate)) return RemoveService(balancer, user->port);
  return cloud::Expecting(balancer.leftover ? cloud::Expected(cloud::Deletes{}) : cloud::ChangesDetail{},
                          DeleteCertificate(certificate));
}

Request RelabelCertificate(const Certificate& certificate, const Mark& mark, int64_t balancer) {
  const StringMap labels = CertificateLabels(mark, balancer);
  Request request = OnCertificate(certificate, "change the mark of", "PUT", Json::Object({{"labels", labels}}));
  request.purpose = Relabeling{labels};
  return request;
}

Request ReturnCertificate(const Certificate& certificate, const StringMap& labels, const std::string& name) {
  Request request = OnCertificate(certificate, "hand back", "PUT", Json::Object({{"name", name}}));
  request.purpose = Relabeling{labels};
  return request;
}

}  // namespace claimant::hetzner
