#include "operator/base/digest.h"

#include <openssl/evp.h>
#include <openssl/sha.h>

namespace claimant {
namespace {

struct Alphabet {
  std::string_view symbols;
  unsigned bits;
};
constexpr Alphabet kBase32{"abcdefghijklmnopqrstuvwxyz234567", 5};
constexpr Alphabet kBase64{"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/", 6};

std::string Encode(std::string_view bytes, const Alphabet& alphabet) {
  const size_t mask = alphabet.symbols.size() - 1;
  std::string text;
  unsigned buffer = 0;
  unsigned held = 0;
  for (const char byte : bytes) {
    buffer = buffer << 8U | static_cast<unsigned char>(byte);
    for (held += 8; held >= alphabet.bits; held -= alphabet.bits) {
      text += alphabet.symbols[(buffer >> (held - alphabet.bits)) & mask];
    }
  }
  if (held > 0) text += alphabet.symbols[(buffer << (alphabet.bits - held)) & mask];
  return text;
}

std::optional<std::string> Decode(std::string_view text, const Alphabet& alphabet) {
  std::string bytes;
  unsigned buffer = 0;
  unsigned held = 0;
  for (const char symbol : text) {
    const size_t value = alphabet.symbols.find(symbol);
    if (value == std::string_view::npos) return std::nullopt;
    buffer = buffer << alphabet.bits | static_cast<unsigned>(value);
    held += alphabet.bits;
    if (held >= 8) {
      held -= 8;
      bytes += static_cast<char>(buffer >> held);
    }
  }
  if (held >= alphabet.bits) return std::nullopt;
  return bytes;
}

}  // namespace

std::string Sha256(std::string_view bytes) {
  std::string hash(SHA256_DIGEST_LENGTH, '\0');
  // Finding the algorithm takes longer than hashing a name.
  static const EVP_MD* const algorithm = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  EVP_Digest(bytes.data(), bytes.size(), reinterpret_cast<unsigned char*>(hash.data()), nullptr, algorithm, nullptr);
  return hash;
}

std::string Base32(std::string_view bytes) { return Encode(bytes, kBase32); }

std::optional<std::string> DecodeBase32(std::string_view text) { return Decode(text, kBase32); }

std::string Base64(std::string_view bytes) {
  std::string text = Encode(bytes, kBase64);
  return text.append((4 - text.size() % 4) % 4, '=');
}

std::optional<std::string> DecodeBase64(std::string_view text) {
  std::string symbols(text);
  std::erase_if(symbols, [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; });
  while (symbols.ends_with('=')) symbols.pop_back();
  return Decode(symbols, kBase64);
}

std::string ShortHash(std::string_view bytes, size_t length) { return Base32(Sha256(bytes)).substr(0, length); }

}  // namespace claimant
