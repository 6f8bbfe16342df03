// A dictionary that keeps the order of insertion, as the named_ functions of a module return it.
#pragma once

#include <functional>
#include <initializer_list>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "c10/util/Exception.h"

namespace torch {

/// Inserting a key twice is an error, and so is asking operator[] for one that is absent.
template <class Key, class Value>
class OrderedDict {
 public:
  /// A key with its value. `*` and `->` reach the value.
  class Item {
   public:
    Item(Key key, Value value) : pair_(std::move(key), std::move(value)) {}

    const Key& key() const { return pair_.first; }
    Value& value() { return pair_.second; }
    const Value& value() const { return pair_.second; }
    const std::pair<Key, Value>& pair() const { return pair_; }
    Value& operator*() { return value(); }
    const Value& operator*() const { return value(); }
    Value* operator->() { return &value(); }
    const Value* operator->() const { return &value(); }

   private:
    std::pair<Key, Value> pair_;
  };
  using Iterator = typename std::vector<Item>::iterator;
  using ConstIterator = typename std::vector<Item>::const_iterator;

  /// The description is what messages call a key.
  explicit OrderedDict(std::string key_description = "Key") : key_description_(std::move(key_description)) {}
  OrderedDict(std::initializer_list<Item> items) : OrderedDict() {
    for (const Item& item : items) insert(item.key(), item.value());
  }

  const std::string& key_description() const { return key_description_; }
  size_t size() const { return items_.size(); }
  bool is_empty() const { return items_.empty(); }
  Iterator begin() { return items_.begin(); }
  Iterator end() { return items_.end(); }
  ConstIterator begin() const { return items_.begin(); }
  ConstIterator end() const { return items_.end(); }

  // By position.
  Item& operator[](size_t index) { return items_[checked(index)]; }
  const Item& operator[](size_t index) const { return items_[checked(index)]; }
  Item& front() { return items_[checked(0)]; }
  const Item& front() const { return items_[checked(0)]; }
  Item& back() { return items_[checked(size() - 1)]; }
  const Item& back() const { return items_[checked(size() - 1)]; }

  // By key. find() gives null for one that is absent.
  Value& operator[](const Key& key) { return *items_[position_of(key)]; }
  const Value& operator[](const Key& key) const { return *items_[position_of(key)]; }
  bool contains(const Key& key) const { return positions_.contains(key); }
  Value* find(const Key& key) { return contains(key) ? &(*this)[key] : nullptr; }
  const Value* find(const Key& key) const { return contains(key) ? &(*this)[key] : nullptr; }

  Value& insert(Key key, Value value) {
    TORCH_CHECK(!contains(key), key_description_, " '", key, "' already defined");
    items_.emplace_back(key, std::move(value));
    positions_.emplace(std::move(key), size() - 1);
    return *items_.back();
  }
  void update(const OrderedDict& other) {
    for (const Item& item : other) insert(item.key(), item.value());
  }
  void erase(const Key& key) {
    const size_t position = position_of(key);
    positions_.erase(key);
    for (auto& entry : positions_) entry.second -= entry.second > position ? 1 : 0;
    // Not by assignment, which a value need not have.
    std::vector<Item> others;
    for (size_t i = 0; i < size(); ++i) {
      if (i != position) others.push_back(std::move(items_[i]));
    }
    items_.swap(others);
  }
  void clear() {
    items_.clear();
    positions_.clear();
  }
  void reserve(size_t count) { items_.reserve(count); }

  const std::vector<Item>& items() const { return items_; }
  std::vector<Key> keys() const { return listed<Key>(&Item::key); }
  std::vector<Value> values() const {
    return listed<Value>([](const Item& item) { return *item; });
  }
  std::vector<std::pair<Key, Value>> pairs() const { return listed<std::pair<Key, Value>>(&Item::pair); }

 private:
  size_t checked(size_t index) const {
    TORCH_CHECK(index < size(), "OrderedDict: there are only ", size(), " items");
    return index;
  }
  size_t position_of(const Key& key) const {
    const auto found = positions_.find(key);
    TORCH_CHECK(found != positions_.end(), key_description_, " '", key, "' is not defined");
    return found->second;
  }
  template <class Part, class Get>
  std::vector<Part> listed(Get get) const {
    std::vector<Part> parts;
    parts.reserve(size());
    for (const Item& item : items_) parts.push_back(std::invoke(get, item));
    return parts;
  }

  std::vector<Item> items_;
  std::map<Key, size_t> positions_;
  std::string key_description_;
};

}  // namespace torch
