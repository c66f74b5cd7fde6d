#include "operator/base/json.h"

#include <algorithm>
#include <array>
#include <ostream>

namespace claimant {
namespace {

const Json& Null() {
  static const Json null;
  return null;
}

const Json* Find(const Json& object, std::string_view key) {
  for (const auto& [name, value] : object.Members()) {
    if (name == key) return &value;
  }
  return nullptr;
}

std::vector<const Json::Member*> ByKey(std::span<const Json::Member> members) {
  std::vector<const Json::Member*> sorted;
  sorted.reserve(members.size());
  for (const Json::Member& member : members) sorted.push_back(&member);
  std::ranges::sort(sorted, {}, &Json::Member::first);
  return sorted;
}

template <typename T, typename Variant>
std::optional<T> Get(const Variant& variant) {
  const T* value = std::get_if<T>(&variant);
  return value ? std::optional(*value) : std::nullopt;
}

}  // namespace

Json::Json() = default;
Json::Json(const Json& other) = default;
Json::Json(Json&& other) noexcept = default;
Json::~Json() = default;

// Both go through a temporary, since `other` may be a part of this value.
Json& Json::operator=(const Json& other) { return *this = Json(other); }
Json& Json::operator=(Json&& other) noexcept {
  auto taken = std::move(other.value_);
  value_ = std::move(taken);
  return *this;
}

Json::Json(std::nullptr_t) {}
Json::Json(std::string text) : value_(std::move(text)) {}
Json::Json(std::string_view text) : Json(std::string(text)) {}
Json::Json(const char* text) : Json(std::string(text)) {}
Json::Json(double number) : value_(number) {}
Json::Json(int64_t number) : value_(number) {}
Json::Json(const StringMap& texts) : value_(std::vector<Member>(texts.begin(), texts.end())) {}
Json::Json(const std::vector<std::string>& texts) : value_(std::vector<Json>(texts.begin(), texts.end())) {}

Json Json::FromBool(bool value) {
  Json json;
  json.value_ = value;
  return json;
}

Json Json::Object(std::initializer_list<Member> members) {
  Json json;
  json.value_.emplace<std::vector<Member>>(members);
  return json;
}

Json Json::Array(std::initializer_list<Json> items) {
  Json json;
  json.value_.emplace<std::vector<Json>>(items);
  return json;
}

bool Json::IsNull() const { return std::holds_alternative<std::monostate>(value_); }
bool Json::IsArray() const { return std::holds_alternative<std::vector<Json>>(value_); }
bool Json::IsObject() const { return std::holds_alternative<std::vector<Member>>(value_); }

std::string_view Json::TypeName() const {
  static constexpr std::array kNames{"null",     "a boolean", "a whole number", "a decimal number",
                                     "a string", "a list",    "an object"};
  return kNames[value_.index()];
}

std::optional<bool> Json::AsBool() const { return Get<bool>(value_); }
std::optional<int64_t> Json::AsInt() const { return Get<int64_t>(value_); }

std::optional<double> Json::AsDouble() const {
  if (const auto whole = AsInt()) return static_cast<double>(*whole);
  return Get<double>(value_);
}

std::optional<std::string_view> Json::AsString() const {
  if (const auto* text = std::get_if<std::string>(&value_)) return *text;
  return std::nullopt;
}

const std::string& Json::Text() const {
  static const std::string empty;
  const auto* text = std::get_if<std::string>(&value_);
  return text ? *text : empty;
}

std::span<const Json> Json::Items() const {
  if (const auto* items = std::get_if<std::vector<Json>>(&value_)) return *items;
  return {};
}

std::span<Json> Json::Items() {
  if (auto* items = std::get_if<std::vector<Json>>(&value_)) return *items;
  return {};
}

std::span<const Json::Member> Json::Members() const {
  if (const auto* members = std::get_if<std::vector<Member>>(&value_)) return *members;
  return {};
}

bool Json::Has(std::string_view key) const { return Find(*this, key) != nullptr; }

const Json& Json::operator[](std::string_view key) const {
  const Json* member = Find(*this, key);
  return member ? *member : Null();
}

const Json& Json::operator[](size_t index) const { return index < Items().size() ? Items()[index] : Null(); }

Json& Json::At(std::string_view key) {
  if (!IsObject()) *this = Object();
  auto& members = std::get<std::vector<Member>>(value_);
  const auto found = std::ranges::find(members, key, &Member::first);
  return found != members.end() ? found->second : members.emplace_back(key, Json()).second;
}

Json& Json::Set(std::string_view key, Json value) {
  At(key) = std::move(value);
  return *this;
}

Json& Json::Append(Json item) {
  if (!IsArray()) *this = Array();
  std::get<std::vector<Json>>(value_).push_back(std::move(item));
  return *this;
}

void Json::Erase(std::string_view key) {
  if (auto* members = std::get_if<std::vector<Member>>(&value_)) {
    std::erase_if(*members, [&](const Member& member) { return member.first == key; });
  }
}

bool Json::operator==(const Json& other) const {
  if (!IsObject() || !other.IsObject()) return value_ == other.value_;
  if (Members().size() != other.Members().size()) return false;
  const auto [mine, theirs] = std::ranges::mismatch(Members(), other.Members(), {}, &Member::first, &Member::first);
  if (!std::equal(Members().begin(), mine, other.Members().begin())) return false;
  // Looking up each key would let one object with many keys hold a thread for minutes.
  const auto same = [](const Member* a, const Member* b) { return *a == *b; };
  return std::ranges::equal(ByKey({mine, Members().end()}), ByKey({theirs, other.Members().end()}), same);
}

void PrintTo(const Json& json, std::ostream* out) { *out << json.Dump(); }

}  // namespace claimant
