#include "e2e/apiserver/pages.h"

#include <algorithm>
#include <filesystem>

namespace claimant::harness {

std::set<std::string> FilesIn(const std::string& directory) {
  std::set<std::string> files;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(directory)) {
    if (entry.is_regular_file()) files.insert(entry.path());
  }
  return files;
}

std::set<std::string> Pages() {
  std::set<std::string> pages = FilesIn("docs");
  pages.insert("README.md");
  return pages;
}

std::vector<std::string> BlocksOf(const std::string& page, const Words& marks) {
  std::vector<std::string> blocks;
  std::string closer;
  size_t indent = 0;
  for (const std::string& line : Split(page, '\n')) {
    const auto has = [&](const std::string& mark) { return line.find(mark) != std::string::npos; };
    if (closer.empty() && std::ranges::all_of(marks, has)) {
      closer = has("<<") ? Trim(line.substr(line.rfind("<<") + 2)) : "```";
      std::erase_if(closer, [](char c) { return c == '\'' || c == '"'; });
      indent = line.find_first_not_of(' ');
      blocks.emplace_back();
    } else if (Trim(line) == closer) {
      closer.clear();
    } else if (!closer.empty()) {
      blocks.back() += line.substr(std::min(indent, line.size())) + "\n";
    }
  }
  return blocks;
}

std::unique_ptr<ControlPlane> PlaneWithOurKinds() {
  auto plane = std::make_unique<ControlPlane>();
  plane->Kubectl({"apply", "-f", "crds"});
  plane->Kubectl({"wait", "--for=condition=Established", "--timeout=120s", "-f", "crds"});
  return plane;
}

}  // namespace claimant::harness
