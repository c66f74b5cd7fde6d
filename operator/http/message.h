// HTTP requests and responses as plain data.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "operator/base/clock.h"
#include "operator/base/json.h"
#include "operator/http/url.h"

namespace claimant::http {

// Names compare without regard to case.
class Headers {
 public:
  using Field = std::pair<std::string, std::string>;

  Headers() = default;
  Headers(std::initializer_list<Field> fields) : fields_(fields) {}

  // Empty if absent.
  std::string Get(std::string_view name) const;
  void Set(std::string_view name, std::string value);
  const std::vector<Field>& all() const { return fields_; }

 private:
  std::vector<Field> fields_;
};

struct Request {
  std::string method = "GET";
  Url url;
  Headers headers;
  std::string body;
  // For the whole exchange.
  Duration timeout = 60s;
  // Which API this goes to, such as "network". A metric label, so one of a few constants.
  std::string service;
};

struct Response {
  int status = 200;
  Headers headers;
  std::string body;

  bool ok() const { return status >= 200 && status < 300; }
};

Response JsonResponse(int status, const Json& body);

}  // namespace claimant::http
