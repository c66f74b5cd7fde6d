#include "metrics/endpoints.h"

#include <map>

namespace claimant::metrics {
namespace {

using Pages = std::map<std::string, std::function<http::Response()>>;

// Every connection may hold a whole scrape that its client is slow to take.
constexpr size_t kMaxConnections = 16;

Result<std::unique_ptr<http::Server>> Serve(const std::string& bind_address, Pages pages) {
  return http::Server::Start({.bind_address = bind_address, .max_body_bytes = 0, .max_connections = kMaxConnections},
                             [pages = std::move(pages)](const http::Request& request) -> http::Response {
                               const auto page = pages.find(request.url.path);
                               if (page == pages.end())
                                 return http::TextResponse(404, "try " + pages.begin()->first + "\n");
                               if (request.method != "GET" && request.method != "HEAD")
                                 return {.status = 405, .headers = {{"Allow", "GET, HEAD"}}};
                               return page->second();
                             });
}

http::Response Probe(const Check& check) {
  const Status status = check ? check() : Status();
  return status ? http::TextResponse(200, "ok\n") : http::TextResponse(503, status.error().message + "\n");
}

}  // namespace

Result<std::unique_ptr<http::Server>> ServeMetrics(const std::string& bind_address, const Metrics& metrics) {
  const auto scrape = [&metrics] {
    return http::Response{.headers = {{"Content-Type", "text/plain; version=0.0.4; charset=utf-8"}},
                          .body = metrics.Scrape()};
  };
  return Serve(bind_address, {{"/metrics", scrape}});
}

Result<std::unique_ptr<http::Server>> ServeProbes(const std::string& bind_address, Check healthy, Check ready) {
  return Serve(bind_address, {{"/healthz", [check = std::move(healthy)] { return Probe(check); }},
                              {"/readyz", [check = std::move(ready)] { return Probe(check); }}});
}

}  // namespace claimant::metrics
