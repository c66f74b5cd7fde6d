#include "e2e/simulation/faulty_network.h"

namespace claimant::simulation {
namespace {

Error Dropped() { return {ErrorKind::kUnknownOutcome, "the connection closed without a reply"}; }

std::string_view NameOf(Fault fault) { return kFaultNames[static_cast<size_t>(fault)]; }

// Each cloud has its own way to say that a page is not the last.
bool HasNextPage(std::string_view body) {
  const auto has = [&](std::string_view text) { return body.find(text) != std::string_view::npos; };
  return has(R"("nextLink")") || has(R"("rel":"next")") || (has(R"("next_page":)") && !has(R"("next_page":null)"));
}

}  // namespace

Result<http::Response> FaultyNetwork::Send(const Cluster& cluster, const http::Request& request, bool hands_back) {
  const Origin origin{
      .cluster = &cluster, .began = env_.scheduler.JobBegan(), .sent = env_.Now(), .hands_back = hands_back};
  const bool write = project_.IsWrite(request);
  ++env_.totals.cloud_requests;
  if (write) {
    ++env_.totals.cloud_writes;
    env_.last_write = std::max(env_.last_write, env_.Now());
  }
  env_.scheduler.SleepFor(env_.random.Between(2ms, 80ms));
  if (!delays_.empty() && write && project_.IsCreate(request)) {
    const Duration delay = delays_.front();
    delays_.pop_front();
    return DeliverLate(origin, request, delay);
  }

  const std::optional<Fault> fault = script ? script(request) : ChooseFault(request, write);
  Result<http::Response> reply = fault ? SendWithFault(origin, request, *fault) : Deliver(origin, request);
  if (const auto type = project_.Lists(request); type && reply && reply->ok())
    AgeListing(cluster, request, *type, *reply);
  env_.scheduler.SleepFor(env_.random.Between(2ms, fault == Fault::kSlowReply ? 10s : 80ms));
  return reply;
}

// A write is where a fault does most harm, so it gets more of them.
std::optional<Fault> FaultyNetwork::ChooseFault(const http::Request& request, bool write) {
  const bool create = write && project_.IsCreate(request);
  const int any = write ? 200 : 30;
  const int overdue = env_.harsh ? 800 : 100;
  const int writes_only = write ? 300 : 0;
  const std::array<std::pair<Fault, int>, 12> weights{{
      {Fault::kOverdueCreate, create ? overdue : 0},
      {Fault::kLateWrite, create ? 800 : writes_only / 3},
      {Fault::kLostReply, create ? 800 : any},
      {Fault::kLostRequest, any},
      {Fault::kSlowReply, 200},
      {Fault::kUnauthorized, any},
      {Fault::kConflict, writes_only},
      {Fault::kThrottled, any},
      {Fault::kServerError, any},
      {Fault::kErrorAfterActing, writes_only},
      {Fault::kFailedOperation, writes_only},
      {Fault::kFailedPage, env_.Allows(Fault::kFailedPage) && project_.IsLaterPage(request) ? 500 : 0},
  }};
  for (const auto& [fault, weight] : weights) {
    if (weight > 0 && env_.Injects(fault, weight)) return fault;
  }
  return std::nullopt;
}

Result<http::Response> FaultyNetwork::SendWithFault(const Origin& origin, const http::Request& request, Fault fault) {
  Trace(*origin.cluster, request, fmt::format("FAULT: {}", NameOf(fault)));
  switch (fault) {
    case Fault::kLostRequest: return Dropped();
    case Fault::kLostReply: Deliver(origin, request); return Dropped();
    case Fault::kLateWrite:
      return DeliverLate(origin, request, env_.random.Between(100ms, env_.random.Pick({5s, 110s})));
    case Fault::kOverdueCreate: return DeliverLate(origin, request, env_.random.Between(121s, 7min));
    case Fault::kUnauthorized: return project_.Refusal(401);
    case Fault::kConflict: return project_.Refusal(409);
    case Fault::kThrottled: {
      http::Response refusal = project_.Refusal(429);
      refusal.headers.Set("Retry-After", std::to_string(kRetryAfter / 1s));
      refusal.headers.Set("X-Injected", "true");
      return refusal;
    }
    case Fault::kServerError:
    case Fault::kFailedPage: return project_.Refusal(env_.random.Pick({500, 503}));
    case Fault::kErrorAfterActing: Deliver(origin, request); return project_.Refusal(env_.random.Pick({500, 504}));
    case Fault::kFailedOperation: project_.FailOperation(request); return Deliver(origin, request);
    default: return Deliver(origin, request);
  }
}

Error FaultyNetwork::DeliverLate(const Origin& origin, const http::Request& request, Duration delay) {
  env_.last_write = std::max(env_.last_write, env_.Now() + delay);
  Origin late = origin;
  late.late = true;
  env_.scheduler.After(delay, [this, late, request] { Deliver(late, request); });
  return Dropped();
}

http::Response FaultyNetwork::Deliver(const Origin& origin, const http::Request& request) {
  http::Response response;
  const auto handle = [&] {
    response = project_.cloud().Handle(request);
    if (!env_.tracing()) return;
    Trace(*origin.cluster, request,
          fmt::format("{}{} {}", origin.late ? "LANDS LATE: " : "", response.status,
                      response.ok() ? "" : Printable(response.body, 200)));
  };
  project_.IsWrite(request) ? checker_.CheckWrite(origin, handle) : handle();
  return response;
}

void FaultyNetwork::AgeListing(const Cluster& cluster, const http::Request& request, CloudResource::Type type,
                               http::Response& response) {
  bool stale = false;
  Instant as_of = env_.Now();
  if (env_.Allows(Fault::kStaleListing)) {
    std::deque<Reply>& past = past_listings_[request.url.Target()];
    while (!past.empty() && past.front().at < env_.Now() - kStalestListing) past.pop_front();
    past.push_back({env_.Now(), response});
    const Reply& earlier = env_.random.Pick(past);
    stale = earlier.response.body != response.body && env_.Injects(Fault::kStaleListing, 1200);
    if (stale) {
      Trace(cluster, request, "FAULT: the reply is from " + FormatDuration(env_.Now() - earlier.at) + " ago");
      response.body = earlier.response.body;
      as_of = earlier.at;
    }
  }
  const bool later = project_.IsLaterPage(request);
  const bool more = HasNextPage(response.body);
  if (!stale && !later && !more) return;
  Checker::Listing& pages = pages_so_far_[cluster.name + request.url.path];
  pages = {.type = type,
           .as_of = later ? std::min(pages.as_of, as_of) : as_of,
           .at = env_.Now(),
           .text = later ? pages.text + response.body : response.body};
  if (!more) checker_.NoteDoubtfulListing(cluster, pages);
}

void FaultyNetwork::Trace(const Cluster& cluster, const http::Request& request, std::string_view outcome) {
  if (!env_.tracing()) return;
  // Azure's paths all start alike.
  constexpr std::string_view kLongStart = "/providers/Microsoft.Network";
  const std::string& path = request.url.path;
  const size_t start = path.find(kLongStart);
  env_.Trace(cluster.name, "{} {}{} {} -> {}", request.method,
             start == std::string::npos ? path : path.substr(start + kLongStart.size()),
             project_.IsLaterPage(request) ? " (a later page)" : "",
             project_.IsWrite(request) ? Printable(request.body, 400) : "", outcome);
}

}  // namespace claimant::simulation
