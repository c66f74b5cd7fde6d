#pragma once

#include <string>
#include <vector>

#include "operator/base/address.h"
#include "operator/base/json.h"
#include "operator/base/text.h"

namespace claimant {

// A Service without a class, as a stock cloud controller knows it.
struct StockService {
  // The API server vouches for these three, so only they may be compared with the stock controller's marks.
  std::string ns;
  std::string name;
  std::string uid;
  // A tenant can write the rest. It may narrow a search or refuse a take-over, and proves nothing.
  StringMap annotations;
  Json spec;
  std::vector<IpAddress> published;  // From its status.
  bool pending = false;              // It waits for an address or a hostname, and is not being deleted.

  static StockService Parse(const Json& service);

  bool operator==(const StockService&) const = default;
};

}  // namespace claimant
