#include "parallel/mpi/library.h"

#include "base/error.h"

#ifdef INGOT_MPI_LIBRARY

#define OMPI_SKIP_MPICXX
#include <dlfcn.h>
#include <fmt/format.h>
#include <mpi.h>

#include <cstdlib>
#include <stdexcept>

namespace ingot::parallel {
namespace {

void* open_library() {
  // Or UCX takes SIGHUP for itself, and prints a stack trace on a crash.
  ::setenv("UCX_DEBUG_SIGNO", "0", /*replace=*/0);
  ::setenv("UCX_HANDLE_ERRORS", "none", /*replace=*/0);
  if (void* library = ::dlopen(INGOT_MPI_LIBRARY, RTLD_NOW | RTLD_GLOBAL)) return library;
  throw std::runtime_error(fmt::format("cannot load Open MPI: {}", ::dlerror()));
}

template <class Pointer>
Pointer find_symbol(const char* name) {
  static void* const library = open_library();
  if (void* address = ::dlsym(library, name)) return reinterpret_cast<Pointer>(address);
  throw std::runtime_error(fmt::format("{} has no {}", INGOT_MPI_LIBRARY, name));
}

}  // namespace

#define INGOT_MPI_FUNCTION(member, name) \
  decltype(&(name)) member = find_symbol<decltype(&(name))>(#name)

/// Errors are fatal, as is MPI's default, so no call returns one.
struct Mpi::Functions {
  INGOT_MPI_FUNCTION(init, MPI_Init_thread);
  INGOT_MPI_FUNCTION(rank, MPI_Comm_rank);
  INGOT_MPI_FUNCTION(size, MPI_Comm_size);
  INGOT_MPI_FUNCTION(send, MPI_Isend);
  INGOT_MPI_FUNCTION(receive, MPI_Irecv);
  INGOT_MPI_FUNCTION(probe, MPI_Iprobe);
  INGOT_MPI_FUNCTION(count, MPI_Get_count);
  INGOT_MPI_FUNCTION(test, MPI_Testall);
  INGOT_MPI_FUNCTION(finalize, MPI_Finalize);
  MPI_Comm world = find_symbol<MPI_Comm>("ompi_mpi_comm_world");
  MPI_Datatype byte = find_symbol<MPI_Datatype>("ompi_mpi_byte");
};

void require_mpi() {}

Mpi::Mpi() {
  static const Functions functions;
  functions_ = &functions;
  int provided = 0;
  functions.init(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  functions.rank(functions.world, &rank_);
  functions.size(functions.world, &size_);
}

Mpi::Request Mpi::send(int peer, int tag, std::span<const std::byte> bytes) const {
  MPI_Request request = nullptr;
  functions_->send(bytes.data(), static_cast<int>(bytes.size()), functions_->byte, peer, tag,
                   functions_->world, &request);
  return request;
}

Mpi::Request Mpi::receive(int peer, int tag, std::span<std::byte> bytes) const {
  MPI_Request request = nullptr;
  functions_->receive(bytes.data(), static_cast<int>(bytes.size()), functions_->byte, peer, tag,
                      functions_->world, &request);
  return request;
}

std::optional<Mpi::Envelope> Mpi::probe(int tag) const {
  int found = 0;
  MPI_Status status{};
  functions_->probe(MPI_ANY_SOURCE, tag, functions_->world, &found, &status);
  if (found == 0) return std::nullopt;
  int bytes = 0;
  functions_->count(&status, functions_->byte, &bytes);
  return Envelope{status.MPI_SOURCE, static_cast<size_t>(bytes)};
}

bool Mpi::finished(std::vector<Request>& requests) const {
  int all = 0;
  functions_->test(static_cast<int>(requests.size()),
                   reinterpret_cast<MPI_Request*>(requests.data()), &all, MPI_STATUSES_IGNORE);
  return all != 0;
}

void Mpi::finalize() const { functions_->finalize(); }

}  // namespace ingot::parallel

#else

namespace ingot::parallel {

void require_mpi() {
  throw InputError({.place = "ingot",
                    .cause = "this build has no MPI, and runs only one rank",
                    .fix = "build it with -DINGOT_MPI=ON, as ./ingot does"});
}

Mpi::Mpi() { require_mpi(); }
Mpi::Request Mpi::send(int, int, std::span<const std::byte>) const { return nullptr; }
Mpi::Request Mpi::receive(int, int, std::span<std::byte>) const { return nullptr; }
std::optional<Mpi::Envelope> Mpi::probe(int) const { return std::nullopt; }
bool Mpi::finished(std::vector<Request>&) const { return true; }
void Mpi::finalize() const {}

}  // namespace ingot::parallel

#endif
