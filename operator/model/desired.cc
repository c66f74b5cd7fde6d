#include "operator/model/desired.h"

namespace claimant {

std::string_view NameOf(Protocol protocol) { return kProtocolNames[static_cast<size_t>(protocol)]; }

}  // namespace claimant
