// An NCCL for the GPU of mock_runtime.cu. It moves nothing, and logs each call as
//   nccl STREAM COMMUNICATOR MEMBER CALL COUNT TYPE PEER
// With MOCK_NCCL_STUCK, an all-reduce never returns.
#ifndef __CUDA_ARCH__
#include <unistd.h>

#include "mock_log.cuh"

struct Id {
  char text[128];
};

struct Communicator {
  Id id;
  int size;
  int member;
};

namespace {

int call(const char* name, size_t count, int type, int peer, Communicator* group, size_t stream) {
  return mock::log("nccl %zu %s %d %s %zu %d %d", stream, group->id.text, group->member, name,
                   count, type, peer);
}

}  // namespace

extern "C" {

int ncclGroupStart() { return 0; }
int ncclGroupEnd() { return 0; }
int ncclCommAbort(Communicator*) { return 0; }
int ncclCommGetAsyncError(Communicator*, int* error) { return *error = 0; }
int ncclCommCount(Communicator* group, int* size) { return *size = group->size, 0; }
int ncclCommUserRank(Communicator* group, int* member) { return *member = group->member, 0; }

int ncclGetUniqueId(Id* id) {
  static int made = 0;
  return std::snprintf(id->text, sizeof id->text, "%d.%d", ::getpid(), ++made), 0;
}
int ncclCommInitRankConfig(Communicator** group, int size, Id id, int member, void*) {
  *group = new Communicator{id, size, member};
  return call("start", size, 0, 0, *group, 0);
}

int ncclAllReduce(void*, void*, size_t count, int type, int, Communicator* group, size_t stream) {
  while (std::getenv("MOCK_NCCL_STUCK") != nullptr) ::pause();
  return call("all-reduce", count, type, 0, group, stream);
}
int ncclAllGather(void*, void*, size_t count, int type, Communicator* group, size_t stream) {
  return call("all-gather", count, type, 0, group, stream);
}
int ncclReduceScatter(void*, void*, size_t count, int type, int, Communicator* group,
                      size_t stream) {
  return call("reduce-scatter", count, type, 0, group, stream);
}
int ncclBcast(void*, size_t count, int type, int root, Communicator* group, size_t stream) {
  return call("broadcast", count, type, root, group, stream);
}
int ncclReduce(void*, void*, size_t count, int type, int, int root, Communicator* group,
               size_t stream) {
  return call("reduce", count, type, root, group, stream);
}
int ncclSend(void*, size_t count, int type, int peer, Communicator* group, size_t stream) {
  return call("send", count, type, peer, group, stream);
}
int ncclRecv(void*, size_t count, int type, int peer, Communicator* group, size_t stream) {
  return call("receive", count, type, peer, group, stream);
}
}
#endif
