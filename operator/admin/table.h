// Laying out text for a terminal.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace claimant::admin {

// Columns that line up, even across the headings between rows. All text is made Printable.
class Table {
 public:
  using Row = std::vector<std::string>;

  // Indented. An empty cell shows as "-", unless it is among the last.
  void Add(Row row);
  // On a line of its own, after a blank one.
  void AddHeading(std::string_view heading);
  std::string ToString() const;

 private:
  struct Line {
    std::string heading;
    Row cells;
  };
  std::vector<Line> lines_;
  std::vector<size_t> widths_;
};

// A paragraph, made Printable and broken at spaces. Its first line starts with `lead`, and the rest line up with it.
std::string Paragraph(std::string_view lead, std::string_view text);

// "1 route", "2 routes"
std::string Counted(size_t count, std::string_view noun);

// Printable, and long enough for any ID or message.
std::string Whole(std::string_view text);

}  // namespace claimant::admin
