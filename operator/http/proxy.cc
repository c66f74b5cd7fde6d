#include "operator/http/proxy.h"

#include <algorithm>

#include "operator/base/address.h"

namespace claimant::http {
namespace {

std::string Variable(const StringMap& environment, std::string_view name) {
  const std::string upper(Trim(Lookup(environment, name)));
  return upper.empty() ? std::string(Trim(Lookup(environment, ToLower(name)))) : upper;
}

std::string_view WithoutFinalDot(std::string_view name) { return name.substr(0, name.size() - name.ends_with('.')); }

bool Covers(std::string_view entry, const Url& url) {
  if (entry == "*") return true;
  const Result<IpAddress> address = IpAddress::Parse(url.host);
  if (const auto range = Cidr::ParseLoosely(entry)) return address && range->Contains(*address);

  if (const size_t colon = entry.rfind(':'); colon != entry.npos && !entry.ends_with(']') && !IpAddress::Parse(entry)) {
    if (ParseInt(entry.substr(colon + 1)) != url.port) return false;
    entry = entry.substr(0, colon);
  }
  if (entry.starts_with('[') && entry.ends_with(']')) entry = entry.substr(1, entry.size() - 2);
  if (address) {
    const Result<IpAddress> listed = IpAddress::Parse(entry);
    return listed && *listed == *address;
  }

  if (entry.starts_with("*.")) entry.remove_prefix(1);
  const std::string domain(WithoutFinalDot(entry));
  const std::string_view host = WithoutFinalDot(url.host);
  return !domain.empty() && (host == domain || host.ends_with(domain.starts_with('.') ? domain : "." + domain));
}

bool IsExempt(const Url& url, const StringMap& environment) {
  std::string list = "localhost,127.0.0.0/8,::1," + ToLower(Variable(environment, "NO_PROXY"));
  std::ranges::replace(list, ' ', ',');
  return std::ranges::any_of(Split(list, ','), [&](const std::string& entry) { return Covers(Trim(entry), url); });
}

}  // namespace

Result<Proxy> Proxy::Parse(std::string_view text) {
  text = Trim(text);
  if (const size_t separator = text.find("://"); separator != text.npos) {
    if (!EqualsIgnoreCase(text.substr(0, separator), "http")) {
      return Invalid("only a proxy whose URL starts with http:// is supported. It carries https too, in a tunnel.");
    }
    text.remove_prefix(separator + 3);
  }
  Proxy proxy;
  if (const size_t at = text.rfind('@'); at != text.npos) {
    const std::string_view login = text.substr(0, at);
    const size_t colon = login.find(':');
    proxy.user = Unescape(login.substr(0, colon));
    if (colon != login.npos) proxy.password = Unescape(login.substr(colon + 1));
    text.remove_prefix(at + 1);
  }
  const Result<Url> url = Url::Parse("http://" + std::string(text));
  if (!url) return Invalid("this is not a proxy's URL. Write it like http://proxy.example.com:3128.");
  proxy.host = url->host;
  proxy.port = url->port;
  return proxy;
}

Result<std::optional<Proxy>> ChooseProxy(const Url& url, const TransportOptions& options,
                                         const StringMap& environment) {
  const bool configured = !Trim(options.proxy_url).empty();
  const std::string_view variable = url.scheme == "https" ? "HTTPS_PROXY" : "HTTP_PROXY";
  const std::string text = configured ? options.proxy_url : Variable(environment, variable);
  if (options.bypass_proxy || text.empty() || (!configured && IsExempt(url, environment))) return std::nullopt;
  Result<Proxy> proxy = Proxy::Parse(text);
  if (!proxy) return proxy.error().In(configured ? "proxy URL" : variable);
  return *std::move(proxy);
}

}  // namespace claimant::http
