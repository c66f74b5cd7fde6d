// The network between the operators and the cloud, where requests take time and go wrong.
#pragma once

#include <map>

#include "e2e/simulation/checker.h"

namespace claimant::simulation {

// How long a 429 tells the client to stay away.
inline constexpr Duration kRetryAfter = 7s;

class Wire {
 public:
  Wire(Stage& stage, Project& project, Checker& checker) : stage_(stage), project_(project), checker_(checker) {}

  // From a fiber.
  Result<http::Response> Send(const Cluster& cluster, const http::Request& request);
  bool IsWrite(const http::Request& request) const { return project_.IsWrite(request); }

 private:
  struct Reply {
    Instant at;
    http::Response response;
  };

  std::optional<Fault> ChooseFault(const http::Request& request, bool write);
  Result<http::Response> Disturb(const Origin& origin, const http::Request& request, Fault fault);
  http::Response Deliver(const Origin& origin, const http::Request& request);
  // Gives an earlier reply in its place now and then, and tells the checker of a listing that may lack something.
  void AgeListing(const Cluster& cluster, const http::Request& request, Thing::Type type, http::Response& response);
  void Trace(const Cluster& cluster, const http::Request& request, std::string_view outcome);

  Stage& stage_;
  Project& project_;
  Checker& checker_;
  std::map<std::string, std::deque<Reply>> past_listings_;  // By URL.
  std::map<std::string, std::string> pages_so_far_;         // By cluster and path.
};

}  // namespace claimant::simulation
