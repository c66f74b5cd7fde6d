#include "operator/admin/table.h"

#include <algorithm>

#include "operator/base/text.h"

namespace claimant::admin {
namespace {

constexpr size_t kGap = 2;
// A longer cell pushes its own row along, instead of widening all of them.
constexpr size_t kWidestColumn = 48;
constexpr size_t kParagraphWidth = 100;
constexpr size_t kLongestText = 8192;

size_t WidthOf(std::string_view text) {
  return std::ranges::count_if(text, [](unsigned char byte) { return (byte & 0xC0U) != 0x80U; });
}

}  // namespace

void Table::Add(Row row) {
  while (!row.empty() && row.back().empty()) row.pop_back();
  widths_.resize(std::max(widths_.size(), row.size()));
  for (size_t i = 0; i < row.size(); ++i) {
    row[i] = row[i].empty() ? "-" : Whole(row[i]);
    if (WidthOf(row[i]) <= kWidestColumn) widths_[i] = std::max(widths_[i], WidthOf(row[i]));
  }
  lines_.push_back({.cells = std::move(row)});
}

void Table::AddHeading(std::string_view heading) { lines_.push_back({.heading = "\n" + Whole(heading)}); }

std::string Table::ToString() const {
  std::string text;
  for (const auto& [heading, cells] : lines_) {
    text += heading;
    for (size_t i = 0; i < cells.size(); ++i) {
      const size_t padding = i == 0 ? 0 : widths_[i - 1] - std::min(widths_[i - 1], WidthOf(cells[i - 1]));
      text.append(padding + kGap, ' ').append(cells[i]);
    }
    text += '\n';
  }
  return text;
}

std::string Paragraph(std::string_view lead, std::string_view text) {
  std::string lines(lead);
  size_t column = lead.size();
  for (const std::string& word : Split(Whole(text), ' ')) {
    if (column > lead.size() && column + 1 + WidthOf(word) > kParagraphWidth) {
      lines.append("\n").append(lead.size(), ' ');
      column = lead.size();
    } else if (column > lead.size()) {
      lines += ' ';
      ++column;
    }
    lines += word;
    column += WidthOf(word);
  }
  return lines + '\n';
}

std::string Counted(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string Whole(std::string_view text) { return Printable(text, kLongestText); }

}  // namespace claimant::admin
