#include "operator/http/url.h"

#include <algorithm>
#include <charconv>

#include "operator/base/address.h"
#include "operator/base/text.h"

namespace claimant::http {
namespace {

int DefaultPort(std::string_view scheme) { return scheme == "https" ? 443 : 80; }

bool IsUnreserved(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '-' || c == '.' ||
         c == '_' || c == '~';
}

bool ReadAuthority(std::string_view authority, Url& url) {
  const bool bracketed = authority.starts_with('[');
  const size_t end = authority.find(bracketed ? ']' : ':');
  if (bracketed && end == std::string_view::npos) return false;
  url.host = ToLower(bracketed ? authority.substr(1, end - 1) : authority.substr(0, end));
  if (bracketed ? !IpAddress::Parse(url.host) : !std::ranges::all_of(url.host, IsUnreserved)) return false;

  const std::string_view rest = authority.substr(url.host.size() + (bracketed ? 2 : 0));
  if (!rest.empty() && !rest.starts_with(':')) return false;
  const int64_t port = rest.empty() ? DefaultPort(url.scheme) : ParseInt(rest.substr(1)).value_or(0);
  url.port = static_cast<int>(port);
  return !url.host.empty() && port > 0 && port <= 65535;
}

}  // namespace

Result<Url> Url::Parse(std::string_view text) {
  const size_t separator = text.find("://");
  std::string_view rest = separator == std::string_view::npos ? text : text.substr(separator + 3);
  rest = rest.substr(0, rest.find('#'));
  const std::string_view authority = rest.substr(0, rest.find_first_of("/?"));
  rest.remove_prefix(authority.size());

  Url url{.scheme = ToLower(text.substr(0, separator)), .path = std::string(rest.substr(0, rest.find('?')))};
  if (url.path.size() < rest.size()) url.query = rest.substr(url.path.size() + 1);
  if ((url.scheme == "http" || url.scheme == "https") && separator != std::string_view::npos &&
      std::ranges::all_of(text, [](char c) { return c > ' ' && c < '\x7f'; }) && ReadAuthority(authority, url)) {
    return url;
  }
  if (text.find('@') != std::string_view::npos) return Invalid("the URL must not contain a user name or password.");
  return Invalid(Quote(text) + " is not an http or https URL. Write it like https://example.com:5000/v3.");
}

Url Url::operator/(std::string_view segment) const {
  Url longer = *this;
  if (!longer.path.ends_with('/')) longer.path += '/';
  longer.path += Escape(segment);
  return longer;
}

Url Url::With(std::string_view name, std::string_view value) const {
  Url longer = *this;
  longer.query += fmt::format("{}{}={}", query.empty() ? "" : "&", Escape(name), Escape(value));
  return longer;
}

std::vector<std::string> Url::Segments() const {
  std::vector<std::string> segments = Split(path.empty() ? path : path.substr(1), '/');
  if (!segments.empty() && segments.back().empty()) segments.pop_back();
  for (std::string& segment : segments) segment = Unescape(segment);
  return segments;
}

std::vector<std::pair<std::string, std::string>> Url::Parameters() const {
  std::vector<std::pair<std::string, std::string>> parameters;
  for (std::string& pair : Split(query, '&')) {
    std::ranges::replace(pair, '+', ' ');
    const size_t equals = pair.find('=');
    parameters.emplace_back(Unescape(pair.substr(0, equals)),
                            equals == std::string::npos ? "" : Unescape(pair.substr(equals + 1)));
  }
  return parameters;
}

std::string Url::Parameter(std::string_view name) const {
  for (const auto& [key, value] : Parameters()) {
    if (key == name) return value;
  }
  return "";
}

std::string Url::Authority() const {
  const std::string name = host.find(':') == std::string::npos ? host : "[" + host + "]";
  return port == DefaultPort(scheme) ? name : fmt::format("{}:{}", name, port);
}

std::string Url::Origin() const { return scheme + "://" + Authority(); }

std::string Url::Target() const { return (path.empty() ? "/" : path) + (query.empty() ? "" : "?" + query); }

std::string Escape(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    escaped += IsUnreserved(c) ? std::string(1, c) : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
  return escaped;
}

std::string Unescape(std::string_view text) {
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    const std::string_view digits = text.substr(i + 1, 2);
    unsigned char byte = 0;
    const bool escaped = text[i] == '%' && digits.size() == 2 &&
                         std::from_chars(digits.begin(), digits.end(), byte, 16).ptr == digits.end();
    plain += escaped ? static_cast<char>(byte) : text[i];
    if (escaped) i += 2;
  }
  return plain;
}

}  // namespace claimant::http
