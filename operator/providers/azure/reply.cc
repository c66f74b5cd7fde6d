#include "operator/providers/azure/reply.h"

#include <algorithm>

namespace claimant::azure {
namespace {

constexpr int64_t kMaxRetryAfterSeconds = 1h / 1s;
constexpr size_t kMaxMessageLength = 700;

bool HasAny(const std::string& text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return text.find(part) != std::string::npos; });
}

// For the refusals that only a change of the claim can end, the field to change.
std::string AdviceFor(const std::string& code) {
  static const StringMap advice{
      {"DnsRecordInUse", " Choose another label in spec.azure.options.dnsLabel."},
      {"PrivateIPAddressInUse", " Choose a free address in spec.internalAddress."},
      {"SecurityRuleInvalidAddressPrefix", " Check the spelling in spec.azure.options.allowedServiceTags."}};
  return Lookup(advice, code);
}

// The codes say more than the status does, and the one under "details" says most.
Error Explain(const Json& error, ErrorKind fallback) {
  const Json& detail = error["details"][0];
  std::string codes = error["code"].Text();
  if (!detail["code"].Text().empty() && detail["code"] != error["code"]) codes += ", " + detail["code"].Text();
  std::string text = error["message"].Text();
  if (!detail["message"].Text().empty() && detail["message"] != error["message"])
    text += " " + detail["message"].Text();
  std::string message =
      fmt::format("{}: {}{}", Printable(codes), Printable(text, kMaxMessageLength), AdviceFor(error["code"].Text()));

  if (HasAny(codes, {"RetryableError", "AnotherOperation", "ReferencedResourceNotProvisioned"})) {
    return {ErrorKind::kConflict, message, kBusyPause};
  }
  if (HasAny(codes, {"ScopeLocked"})) {
    return {
        ErrorKind::kDenied,
        message + " Claimant never lifts a lock; to keep an address or a balancer, set spec.reclaimPolicy to Retain."};
  }
  if (HasAny(codes, {"RouteConflict", "SecurityRuleConflict", "PublicIPAddressCannotBeDeleted", "PublicIPAddressInUse",
                     "PublicIPReferencedByMultiple"})) {
    return {ErrorKind::kConflict, message};
  }
  if (HasAny(codes, {"MissingSubscriptionRegistration", "ReadOnlyDisabledSubscription", "DisallowedByPolicy"})) {
    return {ErrorKind::kDenied, message};
  }
  // Each quota has a code of its own, and no list of them is published.
  if (fallback != ErrorKind::kThrottled && HasAny(codes, {"Limit", "Quota", "SubnetIsFull", "MoreThanMax"})) {
    return {ErrorKind::kQuota, message};
  }
  return {fallback, message};
}

ErrorKind KindOf(int status, const std::string& code) {
  switch (status) {
    case 401:
    case 403: return ErrorKind::kDenied;
    case 404:
      return code == "NotFound" || code.ends_with("ResourceNotFound") || code == "ResourceGroupNotFound"
                 ? ErrorKind::kNotFound
                 : ErrorKind::kUnavailable;
    case 408: return ErrorKind::kUnknownOutcome;
    case 409:
    case 412: return ErrorKind::kConflict;
    case 429: return ErrorKind::kThrottled;
    default: return status >= 400 ? ErrorKind::kInvalid : ErrorKind::kUnavailable;
  }
}

}  // namespace

Json BodyOf(const http::Response& response) {
  Result<Json> body = Json::Parse(response.body);
  return body ? *std::move(body) : Json();
}

std::optional<Duration> RetryAfter(const http::Response& response) {
  const std::optional<int64_t> seconds = ParseInt(Trim(response.headers.Get("Retry-After")));
  if (!seconds || *seconds <= 0) return std::nullopt;
  return std::chrono::seconds(std::min(*seconds, kMaxRetryAfterSeconds));
}

Error RefusalOf(const http::Response& response) {
  const Json body = BodyOf(response);
  const std::string& code = body["error"]["code"].Text();
  const ErrorKind kind = KindOf(response.status, code);
  Error error =
      code.empty() ? Error{kind, fmt::format("Azure answered HTTP {}", response.status)} : Explain(body["error"], kind);
  error.code = code;
  // Whatever its code, a server's error does not say that nothing happened.
  if (response.status >= 500) error.kind = ErrorKind::kUnknownOutcome;
  error.retry_after =
      RetryAfter(response).value_or(error.kind == ErrorKind::kThrottled ? kDefaultHoldOff : error.retry_after);
  return error;
}

Error FailureOf(const Json& error) {
  if (error["code"].Text().empty()) return Unavailable("the operation failed, and Azure gave no reason");
  return Explain(error, ErrorKind::kUnavailable).In("the operation failed");
}

}  // namespace claimant::azure
