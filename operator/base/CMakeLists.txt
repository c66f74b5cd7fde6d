claimant_library(base
  SOURCES address.cc clock.cc digest.cc fields.cc file.cc json.cc json_text.cc log.cc text.cc utf8.cc yaml.cc
  USES fmt::fmt Threads::Threads
  HIDES OpenSSL::Crypto spdlog::spdlog yaml-cpp)

claimant_test(base SOURCES base_test.cc json_test.cc yaml_test.cc USES claimant_base)
