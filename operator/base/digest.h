// Hashes, and the encodings that make bytes into text.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace claimant {

// The 32 raw bytes.
std::string Sha256(std::string_view bytes);

// RFC 4648 base32 in lower case, without padding.
std::string Base32(std::string_view bytes);
std::optional<std::string> DecodeBase32(std::string_view text);

std::string Base64(std::string_view bytes);
// White space is skipped.
std::optional<std::string> DecodeBase64(std::string_view text);

// The first `length` base32 characters of the SHA-256 hash.
std::string ShortHash(std::string_view bytes, size_t length);

}  // namespace claimant
