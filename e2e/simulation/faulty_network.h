// The network between the operators and the cloud, where requests take time and go wrong.
#pragma once

#include <deque>
#include <map>

#include "e2e/simulation/checker.h"

namespace claimant::simulation {

// How long a 429 tells the client to stay away.
inline constexpr Duration kRetryAfter = 7s;
inline constexpr Duration kStalestListing = 1min;

class FaultyNetwork {
 public:
  FaultyNetwork(Environment& env, Project& project, Checker& checker)
      : env_(env), project_(project), checker_(checker) {}

  // It sleeps, so call it from a fiber.
  Result<http::Response> Send(const Cluster& cluster, const http::Request& request, bool hands_back = false);
  bool IsWrite(const http::Request& request) const { return project_.IsWrite(request); }
  // For a history that a test writes: the next create gets no reply, and lands after this long.
  void DelayNextCreate(Duration delay) { delays_.push_back(delay); }
  // For such a history too: it chooses each request's fault, in place of the seed.
  std::function<std::optional<Fault>(const http::Request&)> script;

 private:
  struct Reply {
    Instant at;
    http::Response response;
  };

  std::optional<Fault> ChooseFault(const http::Request& request, bool write);
  Result<http::Response> SendWithFault(const Origin& origin, const http::Request& request, Fault fault);
  Error DeliverLate(const Origin& origin, const http::Request& request, Duration delay);
  http::Response Deliver(const Origin& origin, const http::Request& request);
  // Sometimes replaces a listing with an earlier one, and tells the checker of any listing that may be incomplete.
  void AgeListing(const Cluster& cluster, const http::Request& request, CloudResource::Type type,
                  http::Response& response);
  void Trace(const Cluster& cluster, const http::Request& request, std::string_view outcome);

  Environment& env_;
  Project& project_;
  Checker& checker_;
  std::deque<Duration> delays_;
  std::map<std::string, std::deque<Reply>> past_listings_;  // By URL.
  std::map<std::string, Checker::Listing> pages_so_far_;    // By cluster and path.
};

}  // namespace claimant::simulation
