// A map of limited size that drops what was used least recently.
#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <iterator>
#include <list>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "wick/error.h"

namespace wick {

/// Reads and writes count as use, and contains() does not. Pointers to values last until their entries are removed.
/// It is for one thread at a time.
template <class Key, class Value, class Hash = std::hash<Key>>
class LruCache {
 public:
  /// Called once an entry has left by eviction, pop(), erase() or clear(), but not when it is overwritten or when the
  /// cache is destroyed. It must not add to the cache.
  using RemovalHook = std::function<void(const Key&, Value&)>;

  /// Holds up to `capacity` entries. Throws if that is 0.
  explicit LruCache(size_t capacity, RemovalHook on_remove = {})
      : capacity_(capacity), on_remove_(std::move(on_remove)) {
    if (capacity == 0) throw Error("LruCache: the capacity must be at least 1");
  }
  LruCache(const LruCache&) = delete;
  LruCache& operator=(const LruCache&) = delete;

  /// The number of entries, and the capacity() that size() never passes.
  size_t size() const { return entries_.size(); }
  size_t capacity() const { return capacity_; }
  /// Looks without changing the order of eviction.
  bool contains(const Key& key) const { return places_.contains(key); }
  /// From the least to the most recently used.
  std::vector<Key> keys() const {
    std::vector<Key> all;
    all.reserve(size());
    for (const Entry& entry : entries_) all.push_back(entry.key);
    return all;
  }

  /// Null if the key is absent.
  Value* get(const Key& key) {
    const auto place = places_.find(key);
    if (place == places_.end()) return nullptr;
    entries_.splice(entries_.end(), entries_, place->second);
    return &place->second->value;
  }
  /// Adds or overwrites. To make room it calls remove_oldest(), and so throws if all entries are pinned.
  Value& put(Key key, Value value) {
    if (Value* present = get(key)) return *present = std::move(value);
    std::list<Entry> added;
    added.push_back({key, std::move(value)});
    if (size() == capacity_) remove_oldest();
    places_.emplace(std::move(key), added.begin());
    entries_.splice(entries_.end(), added);
    return entries_.back().value;
  }
  /// As in std::map, an absent key is first added with a default value.
  Value& operator[](const Key& key) {
    Value* present = get(key);
    return present != nullptr ? *present : put(key, Value());
  }

  /// Removes an entry, pinned or not, and gives its value if it was there.
  std::optional<Value> pop(const Key& key) {
    const auto place = places_.find(key);
    if (place == places_.end()) return std::nullopt;
    return std::optional<Value>(std::in_place, remove(place->second));
  }
  /// The same, and says whether it was there.
  bool erase(const Key& key) { return pop(key).has_value(); }
  /// Removes the least recently used entry that is not pinned, if the cache has any entry. Throws if all are pinned.
  void remove_oldest() {
    if (entries_.empty()) return;
    const auto oldest =
        std::find_if(entries_.begin(), entries_.end(), [](const Entry& entry) { return entry.pins == 0; });
    if (oldest == entries_.end()) throw Error("LruCache: there is no room, as all entries are pinned");
    remove(oldest);
  }
  /// Removes all entries, pinned or not, the oldest first.
  void clear() {
    while (!entries_.empty()) remove(entries_.begin());
  }

  /// Keeps an entry from being evicted until it has been unpinned as often as pinned.
  void pin(const Key& key) {
    if (!contains(key)) throw Error("LruCache: an absent key cannot be pinned");
    ++places_.at(key)->pins;
  }
  /// Undoes one pin(). Throws if the key is not pinned.
  void unpin(const Key& key) {
    if (!is_pinned(key)) throw Error("LruCache: the key is not pinned");
    --places_.at(key)->pins;
  }
  /// False for an absent key.
  bool is_pinned(const Key& key) const { return contains(key) && places_.at(key)->pins > 0; }

 private:
  struct Entry {
    Key key;
    Value value;
    size_t pins = 0;
  };
  using Place = typename std::list<Entry>::iterator;

  Value remove(Place place) {
    std::list<Entry> removed;
    removed.splice(removed.end(), entries_, place);
    places_.erase(place->key);
    if (on_remove_) on_remove_(place->key, place->value);
    return std::move(place->value);
  }

  size_t capacity_;
  RemovalHook on_remove_;
  std::list<Entry> entries_;  // the oldest first
  std::unordered_map<Key, Place, Hash> places_;
};

}  // namespace wick
