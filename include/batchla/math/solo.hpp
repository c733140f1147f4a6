// The team of an algorithm that works in memory, where that is one thread or one CPU vector.
//
// Such an algorithm deals its loops out to a team's members. The teams of a warp, or the lanes of a
// vector, are *peers*: they take the same steps, and a mask says which of them each step is for.
// simt/members.cuh has the same functions for several threads.
#pragma once

#include "batchla/math/reflector.hpp"

namespace batchla {

struct Solo : Alone {
  static constexpr int kMembers = 1;

  static BATCHLA_INLINE int member() { return 0; }
  static BATCHLA_INLINE void sync() {}

  // These two are over the peers, for a value on which a team's members agree.
  template <class Mask>
  static BATCHLA_INLINE bool any_peer(Mask mask) {
    return any(mask);
  }

  static BATCHLA_INLINE int highest(int index) { return index; }

  template <class Index>
  static BATCHLA_INLINE int highest(Index index) {
    auto most = get_lane(index, 0);
    for (int lane = 1; lane < Index::kLanes; ++lane) most = larger(most, get_lane(index, lane));
    return most;
  }
};

template <class Team, class Visit>
BATCHLA_INLINE void deal(const Team& team, int first, int end, Visit visit) {
  BATCHLA_KEEP_ROLLED
  for (int i = first + team.member(); i < end; i += Team::kMembers) visit(i);
}

// The last index for which `holds` is true, or -1.
template <class Index, class Team, class Holds>
BATCHLA_INLINE Index last_where(Team& team, int first, int end, Holds holds) {
  Index found = -1;
  deal(team, first, end, [&](int i) { found = select(holds(i), Index(i), found); });
  return team.largest(found);
}

}  // namespace batchla
