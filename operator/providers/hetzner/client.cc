#include "operator/providers/hetzner/client.h"

#include <algorithm>

#include "operator/base/digest.h"
#include "operator/base/fields.h"
#include "operator/http/listing_budget.h"

namespace claimant::hetzner {
namespace {

constexpr int64_t kMaxPages = 200;
constexpr size_t kMaxFieldsShown = 5;

// While less than this share of the budget is left, routine work slows down: from the gentlest pace, in time per
// request, to the slowest as the budget nears zero. Ten accounts at the slowest still let it refill.
constexpr double kShareForOthers = 0.75;
constexpr Duration kGentlestPace = 3s;
constexpr Duration kSlowestPace = 12s;
// It pauses once for this many requests, not after each, so that a resync can finish in between.
constexpr int kBatchSize = 20;

// RateLimit-Reset is when the budget is whole again, an hour away, but a request comes back every second. Urgent
// work gets the first that do.
constexpr Duration kPauseWhenRefused = 2s;
constexpr Duration kRoutinePauseWhenRefused = 30s;
constexpr Duration kMaxPause = 1h;

struct Meaning {
  std::string_view code;
  ErrorKind kind;
  std::string_view way_out;
};

// Statuses are shared among unlike errors, so only the code counts.
constexpr std::array kMeanings = std::to_array<Meaning>({
    {"unauthorized", ErrorKind::kDenied, "Put a valid API token into the account's Secret."},
    {"token_readonly", ErrorKind::kDenied, "Use a token with Read & Write permission."},
    {"forbidden", ErrorKind::kDenied},
    {"protected", ErrorKind::kDenied, "Lift the protection, or set spec.reclaimPolicy to Retain."},
    {"resource_in_use", ErrorKind::kDenied},
    {"resource_limit_exceeded", ErrorKind::kQuota, "Free some, or ask Hetzner for a higher limit."},
    {"no_subnet_available", ErrorKind::kQuota, "Add a subnet to the network."},
    {"rate_limit_exceeded", ErrorKind::kThrottled, "All users of the project share its hourly requests."},
    {"not_found", ErrorKind::kNotFound},
    {"invalid_input", ErrorKind::kInvalid},
    {"json_error", ErrorKind::kInvalid},

    {"ip_not_available", ErrorKind::kInvalid, "Choose a free address in spec.internalAddress."},
    {"primary_ip_assigned", ErrorKind::kConflict, "Name a Primary IP that is free."},
    {"dns_zone_not_found", ErrorKind::kInvalid, "A managed certificate's domains must be in Hetzner's DNS."},

    {"conflict", ErrorKind::kConflict},
    {"locked", ErrorKind::kConflict},
    {"uniqueness_error", ErrorKind::kConflict},
    {"floating_ip_assigned", ErrorKind::kConflict},
    {"must_be_unassigned", ErrorKind::kConflict},
    {"source_port_already_used", ErrorKind::kConflict},
    {"target_already_defined", ErrorKind::kConflict},
    {"targets_without_use_private_ip", ErrorKind::kConflict},
    {"load_balancer_already_attached", ErrorKind::kConflict},
    {"load_balancer_not_attached_to_network", ErrorKind::kConflict},
    {"server_not_attached_to_network", ErrorKind::kConflict},
});

// Whether a server error says that nothing was done. After any other, a write may have happened.
bool TurnedAway(std::string_view code) { return code == "unavailable" || code == "maintenance"; }

}  // namespace

Client::Client(std::shared_ptr<http::Transport> transport, http::Url endpoint, std::string token,
               const cloud::Context& context)
    : transport_(std::move(transport)), endpoint_(std::move(endpoint)), token_(std::move(token)), context_(context) {}

std::string Client::Fingerprint() const { return ShortHash("claimant.dev/hetzner-token/" + token_, 12); }

Error Client::ErrorFrom(const Json& error) const {
  std::string text = error["message"].Text();
  const std::span<const Json> fields = error["details"]["fields"].Items();
  for (const Json& field : fields.first(std::min(fields.size(), kMaxFieldsShown))) {
    if (const std::string& why = field["messages"][0].Text(); !why.empty())
      text += "; " + field["name"].Text() + ": " + why;
  }
  const std::string& code = error["code"].Text();
  text += " (" + code + ")";
  if (text.find(token_) != std::string::npos) text = "something that quotes the token";

  // A full route table may be reported as either.
  const bool at_limit = code == "forbidden" && text.find("limit") != std::string::npos;
  const auto* known = std::ranges::find(kMeanings, at_limit ? "resource_limit_exceeded" : code, &Meaning::code);
  const Meaning meaning = known == kMeanings.end() ? Meaning{.kind = ErrorKind::kUnavailable} : *known;
  return {meaning.kind, std::string(Trim(fmt::format("Hetzner Cloud says: {}. {}", Printable(text), meaning.way_out)))};
}

Error Client::Failure(const http::Request& request, const http::Response& response, const Json& error) {
  const std::string& code = error["code"].Text();
  Error failure = code.empty()
                      ? Unavailable(fmt::format("{} answered {} {} with status {} and no error of Hetzner Cloud's.",
                                                endpoint_.Origin(), request.method, request.url.path, response.status))
                      : ErrorFrom(error);
  if (response.status == 429) {
    const int64_t asked = ParseInt(response.headers.Get("Retry-After")).value_or(0);
    failure.kind = ErrorKind::kThrottled;
    failure.retry_after = asked > 0 ? std::min<int64_t>(asked, kMaxPause / 1s) * 1s : kPauseWhenRefused;
    context_.hold_off(failure.retry_after);
    context_.defer_routine(kRoutinePauseWhenRefused);
  } else if (response.status >= 500) {
    failure.kind = TurnedAway(code) ? ErrorKind::kUnavailable : ErrorKind::kUnknownOutcome;
  }
  return request.Failure(failure);
}

void Client::KeepToBudget(const http::Headers& headers) {
  const int64_t limit = ParseInt(headers.Get("RateLimit-Limit")).value_or(0);
  const int64_t remaining = ParseInt(headers.Get("RateLimit-Remaining")).value_or(-1);
  if (limit <= 0 || remaining < 0) return;
  const double shortage = 1 - static_cast<double>(remaining) / static_cast<double>(limit) / kShareForOthers;
  const Instant now = context_.clock->Now();

  std::unique_lock lock(mutex_);
  if (shortage <= 0) {
    batch_size_ = 0;
    return;
  }
  if (batch_size_++ == 0) batch_start_ = now;
  if (batch_size_ < kBatchSize) return;
  batch_size_ = 0;
  const auto pace = kGentlestPace + std::chrono::duration_cast<Duration>(shortage * (kSlowestPace - kGentlestPace));
  const Duration pause = kBatchSize * pace - (now - batch_start_);
  lock.unlock();
  if (pause > 0s) context_.defer_routine(pause);
}

Reply Client::Send(const std::string& method, const Path& path, const Json& body) {
  return Exchange({.method = method, .body = body.IsNull() ? "" : body.Dump(), .effect = http::Effect::kWrite}, path,
                  {});
}

Result<Json> Client::Get(const Path& path, const StringMap& query) {
  return Exchange({.effect = http::Effect::kRead}, path, query).body;
}

Reply Client::Exchange(http::Request request, const Path& path, const StringMap& query) {
  request.service = "hcloud";
  request.url = endpoint_;
  for (const std::string& segment : path) request.url = request.url / segment;
  for (const auto& [name, value] : query) request.url = request.url.With(name, value);
  request.headers.Set("Authorization", "Bearer " + token_);
  if (!request.body.empty()) request.headers.Set("Content-Type", "application/json");

  const Result<http::Response> response = transport_->Send(request);
  if (!response) {
    Error error = request.Failure(response.error());
    if (error.kind == ErrorKind::kNotFound) error.kind = ErrorKind::kUnavailable;
    return {error};
  }
  KeepToBudget(response->headers);
  if (response->status == 204 && request.method == "DELETE") return {Json()};

  Result<Json> parsed = Json::Parse(response->body);
  if (!response->ok()) {
    const Json error = parsed ? (*parsed)["error"] : Json();
    return {Failure(request, *response, error), error["code"].Text()};
  }
  if (parsed && parsed->IsObject()) return {std::move(parsed)};
  return {request.Failure({ErrorKind::kUnknownOutcome, fmt::format("the reply to {} {} is not a JSON object.",
                                                                   request.method, request.url.ToString())})};
}

Result<std::vector<Json>> Client::List(const Path& path, StringMap query) {
  // Items move between pages while others come and go, so one may show twice.
  std::map<int64_t, Json> by_id;
  http::ListingBudget budget(path.back());
  query["per_page"] = std::to_string(kPageSize);
  for (int64_t page = 1; page != 0;) {
    if (page > kMaxPages)
      return Unavailable(fmt::format("there are more than {} pages of {}.", kMaxPages, path.back()));
    query["page"] = std::to_string(page);
    const Json reply = TRY(Get(path, query));
    TRY(budget.Charge(reply));

    FieldErrors errors;
    const Fields fields(reply, errors);
    for (const Fields& item : fields[path.back()].Items()) by_id[item["id"].Int(1)] = item.json();
    const Fields pagination = fields["meta"]["pagination"];
    if (!pagination.json().Has("next_page")) pagination["next_page"].Fail("is required.");
    page = pagination["next_page"].IntOr(0, page + 1, page + 1);
    if (!errors.empty()) return Unavailable(errors.AsStatus().error().message).In("unreadable list of " + path.back());
  }
  std::vector<Json> items;
  items.reserve(by_id.size());
  for (auto& [id, item] : by_id) items.push_back(std::move(item));
  return items;
}

}  // namespace claimant::hetzner
