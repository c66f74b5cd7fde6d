#include "operator/controllers/service/service_terms.h"

#include <algorithm>

namespace claimant::sources {
namespace {

constexpr std::string_view kPathCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.[]";

constexpr std::string_view kListeners = "spec.listeners";
constexpr std::string_view kHealthCheck = "spec.listeners.healthCheck";

// What stands for a field of the claim that no annotation has set.
const StringMap kDefaultTerms{
    {"spec.accountName", R"(annotation "claimant.dev/account")"},
    {"spec.existing", "spec.loadBalancerIP"},
    {"spec.existing.id", R"(annotation "claimant.dev/existing-id")"},
    {"spec.families", "spec.ipFamilies"},
    {"spec.floatingIPClaimNames", "spec.loadBalancerIP"},
    {"spec.listeners.healthCheck", "spec.externalTrafficPolicy"},
    {"spec.manageSecurityGroup", R"(annotation "claimant.dev/manage-security-group")"},
    {"spec.members", R"(annotation "claimant.dev/node-selector")"},
    {"spec.members.nodeNames", "spec.externalTrafficPolicy"},
    {"spec.mode", R"(annotation "claimant.dev/mode")"},
    {"spec.reclaimPolicy", R"(annotation "claimant.dev/reclaim-policy")"},
    {"spec.scope", R"(annotation "claimant.dev/scope")"},
    {"spec.sourceRanges", "spec.loadBalancerSourceRanges"},
};

// The position in spec.ports of the port that has this listener.
std::optional<size_t> PortOf(int64_t listener, const cloud::ServiceIntent& intent) {
  for (size_t i = 0; i < intent.ports.size(); ++i) {
    if (intent.ports[i].served != false && listener-- == 0) return i;
  }
  return std::nullopt;
}

// The term for the field itself, or else for the innermost field around it.
std::optional<std::string> InnermostTerm(const StringMap& terms, std::string_view field) {
  for (; field != "spec"; field = field.substr(0, field.rfind('.'))) {
    if (const auto term = terms.find(field); term != terms.end()) return term->second;
  }
  return std::nullopt;
}

// The annotation that set a field of a port's listener, or else the one that brought the field about.
std::optional<std::string> PortTerm(const cloud::ServicePort& port, const std::string& field) {
  if (field == "spec.listeners.proxyProtocolVersion")
    return InnermostTerm(port.origins, "spec.listeners.proxyProtocol");
  if (auto term = InnermostTerm(port.origins, field)) return term;
  if (field == "spec.listeners.certificates") return InnermostTerm(port.origins, "spec.listeners.applicationProtocol");
  // Any setting of a health check may have turned it on.
  const auto any = port.origins.lower_bound(kHealthCheck);
  const bool checks =
      field.starts_with(kHealthCheck) && any != port.origins.end() && any->first.starts_with(kHealthCheck);
  return checks ? std::optional(any->second) : std::nullopt;
}

// The annotation that would set a field of the provider's block, for a Service that does not have it.
std::optional<std::string> AnnotationFor(const std::string& field, const cloud::Cloud* provider) {
  if (provider == nullptr || !field.starts_with(fmt::format("spec.{}.", provider->schema.name))) return std::nullopt;
  const std::string option = field.substr(field.rfind('.') + 1);
  for (const cloud::AnnotationGroup& group : provider->stock.annotations) {
    for (const cloud::AnnotationRule& rule : group.rules) {
      if (rule.action.option == option) return fmt::format(R"(annotation "{}{}")", group.prefix, rule.name);
    }
  }
  return std::nullopt;
}

std::string TermFor(std::string_view path, const cloud::ServiceIntent& intent, const cloud::Cloud* provider) {
  // "spec.listeners[1].certificates[0]" has the field "spec.listeners.certificates" and the index 1.
  std::string field;
  std::optional<int64_t> index;
  for (const std::string& part : Split(path, '[')) {
    const size_t close = part.find(']');
    if (close != std::string::npos && !index) index = ParseInt(part.substr(0, close));
    field += part.substr(close == std::string::npos ? 0 : close + 1);
  }
  const bool of_listener = field.starts_with(kListeners);
  const std::optional<size_t> port = of_listener ? PortOf(index.value_or(0), intent) : std::nullopt;
  std::optional<std::string> term = port ? PortTerm(intent.ports[*port], field) : std::nullopt;
  // An annotation wins over a default.
  if (!term)
    term =
        InnermostTerm(intent.origins, field == "spec.existing.id" && intent.address_id ? "spec.existing.name" : field);
  if (!term && field == "spec.internalAddress") term = InnermostTerm(intent.origins, "spec.existing.address");
  if (!term && (field == "spec.existing" || field == "spec.floatingIPClaimNames")) {
    term = InnermostTerm(intent.origins, intent.requested_address ? "spec.existing.address" : "spec.existing.name");
  }
  if (!term) term = InnermostTerm(kDefaultTerms, field);
  if (!term) term = AnnotationFor(field, provider);
  if (term || !of_listener) return term.value_or(std::string(path));

  const std::string inner = field.substr(kListeners.size());
  return (port && index ? fmt::format("spec.ports[{}]", *port) : "spec.ports") +
         (inner == ".targetPort" ? ".nodePort" : inner);
}

}  // namespace

std::string InServiceTerms(std::string_view message, const cloud::ServiceIntent& intent, const cloud::Cloud* provider) {
  std::string result;
  while (!message.empty()) {
    // A word, or one character between words. A sentence's full stop is no part of a path.
    std::string_view word = message.substr(0, std::max<size_t>(1, message.find_first_not_of(kPathCharacters)));
    while (word.size() > 1 && word.ends_with('.')) word.remove_suffix(1);

    result += word.starts_with("spec.") ? TermFor(word, intent, provider) : std::string(word);
    message.remove_prefix(word.size());
  }
  return result;
}

}  // namespace claimant::sources
