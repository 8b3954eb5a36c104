#include "parallel/host/mpi.h"

#ifdef INGOT_MPI_LIBRARY

#define OMPI_SKIP_MPICXX
#include <dlfcn.h>
#include <fmt/format.h>
#include <mpi.h>

#include <cstdlib>
#include <filesystem>
#include <stdexcept>

namespace ingot::parallel {
namespace {

void* open_library() {
  // Or UCX takes SIGHUP for itself, and prints a stack trace on a crash.
  ::setenv("UCX_DEBUG_SIGNO", "0", /*replace=*/0);
  ::setenv("UCX_HANDLE_ERRORS", "none", /*replace=*/0);
  // If it is no longer where the build found it, it is looked for as the linked libraries are.
  const std::filesystem::path built = INGOT_MPI_LIBRARY;
  const auto path = std::filesystem::exists(built) ? built : built.filename();
  if (void* library = ::dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL)) return library;
  throw std::runtime_error(fmt::format("cannot load Open MPI: {}", ::dlerror()));
}

template <class Pointer>
Pointer find_symbol(const char* name) {
  static void* const library = open_library();
  if (void* address = ::dlsym(library, name)) return reinterpret_cast<Pointer>(address);
  throw std::runtime_error(fmt::format("{} has no {}", INGOT_MPI_LIBRARY, name));
}

#define INGOT_MPI_FUNCTION(member, name) \
  decltype(&(name)) member = find_symbol<decltype(&(name))>(#name)

/// Errors are fatal, as is MPI's default, so no call returns one.
class Mpi final : public Transport {
 public:
  Mpi() {
    int provided = 0;
    init_(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
    find_rank_(world_, &rank_);
    find_size_(world_, &size_);
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  Request send(int peer, Lane lane, std::span<const std::byte> bytes) override {
    MPI_Request request = nullptr;
    send_(bytes.data(), static_cast<int>(bytes.size()), byte_, peer, static_cast<int>(lane), world_,
          &request);
    return request;
  }

  Request receive(int peer, Lane lane, std::span<std::byte> bytes) override {
    MPI_Request request = nullptr;
    receive_(bytes.data(), static_cast<int>(bytes.size()), byte_, peer, static_cast<int>(lane),
             world_, &request);
    return request;
  }

  std::optional<Envelope> probe() override {
    int found = 0;
    MPI_Status status{};
    probe_(MPI_ANY_SOURCE, static_cast<int>(Lane::kLetters), world_, &found, &status);
    if (found == 0) return std::nullopt;
    int bytes = 0;
    count_(&status, byte_, &bytes);
    return Envelope{status.MPI_SOURCE, static_cast<size_t>(bytes)};
  }

  bool finished(std::vector<Request>& requests) override {
    int all = 0;
    test_(static_cast<int>(requests.size()), reinterpret_cast<MPI_Request*>(requests.data()), &all,
          MPI_STATUSES_IGNORE);
    return all != 0;
  }

  void finalize() override { finalize_(); }

 private:
  INGOT_MPI_FUNCTION(init_, MPI_Init_thread);
  INGOT_MPI_FUNCTION(find_rank_, MPI_Comm_rank);
  INGOT_MPI_FUNCTION(find_size_, MPI_Comm_size);
  INGOT_MPI_FUNCTION(send_, MPI_Isend);
  INGOT_MPI_FUNCTION(receive_, MPI_Irecv);
  INGOT_MPI_FUNCTION(probe_, MPI_Iprobe);
  INGOT_MPI_FUNCTION(count_, MPI_Get_count);
  INGOT_MPI_FUNCTION(test_, MPI_Testall);
  INGOT_MPI_FUNCTION(finalize_, MPI_Finalize);
  MPI_Comm world_ = find_symbol<MPI_Comm>("ompi_mpi_comm_world");
  MPI_Datatype byte_ = find_symbol<MPI_Datatype>("ompi_mpi_byte");
  int rank_ = 0;
  int size_ = 1;
};

}  // namespace

bool has_mpi() { return true; }
std::unique_ptr<Transport> start_mpi() { return std::make_unique<Mpi>(); }

}  // namespace ingot::parallel

#else

namespace ingot::parallel {

bool has_mpi() { return false; }
std::unique_ptr<Transport> start_mpi() { return nullptr; }

}  // namespace ingot::parallel

#endif
