claimant_library(http SOURCES message.cc url.cc USES claimant_base)
claimant_library(certificates SOURCES certificates.cc pem.cc USES claimant_http HIDES OpenSSL::SSL)
claimant_library(http_server SOURCES server.cc USES claimant_certificates HIDES Boost::headers OpenSSL::SSL)
