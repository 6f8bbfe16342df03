// The list that holds a file's examples in about as many bytes as the file has.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <iterator>
#include <string>
#include <string_view>
#include <vector>

namespace wick::data {

/// Strings of bytes, with about three bytes of overhead each.
class Records {
 public:
  /// Their number.
  size_t size() const { return size_; }
  /// Valid until the next change. An index past the end is an error.
  std::string_view operator[](size_t index) const;
  /// Appends a copy.
  void push_back(std::string_view record);

 private:
  std::vector<std::string> blocks_;
  size_t size_ = 0;
};

/// A list that stores each item as its `to_bytes()`, and gives copies made by `Item::from_bytes()`. To change items,
/// convert it to a std::vector, and back.
template <class Item>
class CompactList {
 public:
  /// Gives the items in order.
  struct Iterator {
    /// What the standard algorithms ask of an input iterator.
    /// @{
    using iterator_category = std::input_iterator_tag;
    using value_type = Item;
    using difference_type = std::ptrdiff_t;
    using pointer = void;
    using reference = Item;
    const Item operator*() const { return (*list)[index]; }
    Iterator& operator++() { return ++index, *this; }
    Iterator operator++(int) { return {list, index++}; }
    bool operator==(const Iterator&) const = default;
    /// @}

    const CompactList* list = nullptr;  ///< It must outlive the iterator.
    size_t index = 0;                   ///< Of the next item.
  };

  /// Empty, or with copies of the given items.
  CompactList() = default;
  CompactList(std::initializer_list<Item> items) {
    for (const Item& item : items) push_back(item);
  }
  CompactList(const std::vector<Item>& items) {
    for (const Item& item : items) push_back(item);
  }
  /// All the items at their full size.
  operator std::vector<Item>() const { return std::vector<Item>(begin(), end()); }

  /// As for a vector, but the items are copies. They are const, so that a write that would be lost does not compile.
  /// @{
  size_t size() const { return records_.size(); }
  bool empty() const { return size() == 0; }
  Iterator begin() const { return {this, 0}; }
  Iterator end() const { return {this, size()}; }
  void push_back(const Item& item) { records_.push_back(item.to_bytes()); }
  const Item operator[](size_t index) const { return Item::from_bytes(records_[index]); }
  const Item front() const { return (*this)[0]; }
  const Item back() const { return (*this)[size() - 1]; }
  /// @}

 private:
  Records records_;
};

}  // namespace wick::data
